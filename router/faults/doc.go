// Package faults holds the fault suite, and no code of the router.
//
// Its tests keep a load running through real processes while they kill, freeze,
// isolate, restart, fill and damage them. One checker then holds what parties
// were answered against what their subscribers got.
package faults
