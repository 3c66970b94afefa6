package acceptance

import "maps"

func init() {
	maps.Copy(accessTable, map[string]accessRow{
		"channels.tree":              {want: anyParty(200)},
		"subscriptions.preview":      {want: ownerOnly(200)},
		"subscriptions.test":         {want: consumerOnly(200)},
		"notifications.latest":       {want: consumerOnly(200)},
		"notifications.latestOwn":    {want: ownerOnly(200)},
		"notifications.timeline":     {want: anyParty(200), query: "?identifier=box"},
		"audit.latest":               {want: operatorOnly(200), query: "?router=true"},
		"router.nodes":               {want: operatorOnly(200)},
		"router.traffic":             {want: operatorOnly(200)},
		"authentication.consoleLink": {want: operatorOnly(201), body: `{"party":"{party}"}`},
	})
}
