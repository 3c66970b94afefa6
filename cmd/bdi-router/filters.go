package main

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bdi-router/bdi-router/api/wire"
)

// filterFlags are the filters that both an owner and a consumer can set.
type filterFlags struct {
	BizStep []string `group:"Filters, all of which must hold" placeholder:"STEP" help:"Only these business steps, such as loading,unloading."`
	CEL     []string `group:"Filters, all of which must hold" name:"cel" sep:"none" placeholder:"EXPRESSION" help:"A CEL expression."`
	Filter  []string `group:"Filters, all of which must hold" sep:"none" placeholder:"JSON" help:"A filter or a list of them, as JSON or @FILE."`
}

// filters returns nil if no flag was given. "--filter []" gives the empty list that removes them all.
func (f *filterFlags) filters() ([]wire.Filter, error) {
	if f.BizStep == nil && f.CEL == nil && f.Filter == nil {
		return nil, nil
	}
	filters := []wire.Filter{}
	for _, value := range f.Filter {
		written, err := readFilters(value)
		if err != nil {
			return nil, fmt.Errorf("--filter: %w", err)
		}
		filters = append(filters, written...)
	}
	if f.BizStep != nil {
		filters = append(filters, wire.EPCISFilter("EQ_bizStep", f.BizStep))
	}
	for _, expression := range f.CEL {
		filters = append(filters, wire.Filter{CEL: &expression})
	}
	return filters, nil
}

func readFilters(value string) (filters []wire.Filter, err error) {
	text, err := textOrFile(value)
	if err != nil {
		return nil, err
	}
	if jsontext.Value(text).Kind() == '[' {
		err = wire.Decode(text, &filters)
		return filters, err
	}
	filters = make([]wire.Filter, 1)
	return filters, wire.Decode(text, &filters[0])
}

// consumerFilters adds --identifier, which for an owner limits the grant instead.
type consumerFilters struct {
	Identifier []string `group:"Filters, all of which must hold" sep:"none" placeholder:"ID" help:"Only events that name this container or other object; repeat it for more."`
	filterFlags
}

func (f *consumerFilters) filters() ([]wire.Filter, error) {
	filters, err := f.filterFlags.filters()
	if f.Identifier != nil {
		either := []wire.Filter{wire.EPCISFilter("MATCH_anyEPC", f.Identifier), wire.EPCISFilter("MATCH_anyEPCClass", f.Identifier)}
		filters = append(filters, wire.Filter{Any: either})
	}
	return filters, err
}
