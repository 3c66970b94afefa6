package client

import (
	"errors"

	"github.com/bdi-router/bdi-router/api/seal"
	"github.com/bdi-router/bdi-router/epcis/notification"
)

// VerifyOrigin checks that a notification is as the owner's router sealed it
// for a subscription. Fetch that router's keys from there, with Keys, so that
// the check does not rest on your own router.
//
// If the owner's router adds attributes that Notification lacks, give the JSON
// as it came to a seal.Checker.
func VerifyOrigin(n *notification.Notification, subscription string, keys []byte) error {
	checker, err := seal.NewChecker(keys)
	if err != nil {
		return err
	}
	event, err := n.Encode()
	if err != nil {
		return err
	}
	claims, err := checker.Check(event)
	if err == nil && claims.Subscription != subscription {
		err = errors.New("the notification was sealed for another subscription")
	}
	return err
}
