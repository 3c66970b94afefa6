apiVersion: v2
name: bdi-router
description: An event router for logistics, on one node or three
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
