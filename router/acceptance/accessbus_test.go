package acceptance

import (
	"maps"

	"github.com/bdi-router/bdi-router/api/wire"
	"github.com/bdi-router/bdi-router/router/routertest"
)

func init() {
	maps.Copy(accessTable, map[string]accessRow{
		"services.list":     {want: anyParty(200)},
		"router.services":   {want: operatorOnly(200)},
		"services.register": {want: anyParty(201), body: `{"name":"tracking","operations":[{"name":"status"}]}`},
		"services.get":      {want: bothSides, prepare: (*scene).withService},
		"services.change":   {want: ownerOnly(200), prepare: (*scene).withService, body: `{"formats":["xml"]}`},
		"services.delete":   {want: ownerOnly(204), prepare: (*scene).withService},
		"services.move":     {want: ownerOnly(200), prepare: (*scene).withService, body: `{"queue":"fast"}`},
		"services.allow":    {want: ownerOnly(200), prepare: (*scene).withService},
		"services.disallow": {want: ownerOnly(200), prepare: (*scene).withService},
	})
}

func (s *scene) withService() {
	terms := s.fill(`{"name":"tracking","operations":[{"name":"status"}],"allowed":["{consumer}","{party}"]}`)
	service := routertest.As[wire.Service](s.owner.Call("POST /v1/services", terms).Must(201))
	s.values["service"], s.values["operation"], s.values["queue"] = "tracking", "status", service.Operations[0].Queue
}
