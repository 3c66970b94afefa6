package router

import (
	"context"

	"github.com/bdi-router/bdi-router/authz/registers"
	"github.com/bdi-router/bdi-router/router/broker"
)

// Registers says which registers the router asks about parties.
type Registers = registers.Settings

// wireRegisters sets w.registers, which stays nil if none is configured.
func (w *wiring) wireRegisters(context.Context) (err error) {
	// The store may hold this table from a time when there was a register.
	spent := broker.NewTable[registers.Spent](w.state, "assertions")
	settings := w.config.Registers
	if !settings.Configured() {
		return nil
	}
	w.registers, err = registers.New(registers.Config{
		Settings: settings, Guard: w.guard, OperatorsGuard: w.config.OperatorsGuard(), Spent: spent, Now: w.due.Now,
		Failed: func(register, rule string) {
			w.Trail.Count("ask the "+register+" register", rule)
			w.meter.RegisterFailed(register)
		},
	})
	if err == nil {
		w.onStop(w.registers.Close)
	}
	return err
}
