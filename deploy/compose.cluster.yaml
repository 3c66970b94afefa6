# Three nodes on one machine. They start once config.yaml has public-url, and a
# certificate or behind-proxy, and the file cluster-secret lies beside it.
name: bdi-router-cluster

x-node: &node
  extends:
    file: compose.yaml
    service: router
  environment:
    BDI_ROUTER_CLUSTER: node1:6222,node2:6222,node3:6222
    BDI_ROUTER_CLUSTER_LISTEN: 0.0.0.0:6222
    BDI_ROUTER_CLUSTER_SECRET_FILE: /etc/bdi-router/cluster-secret

# A node's name is its host's, which must stay when the container is made anew.
# The first builds the image for all.
services:
  node1:
    <<: *node
    hostname: node1
    ports: !override
      - ${PUBLISH_ON:-127.0.0.1}:8081:8080
      - ${PUBLISH_ON:-127.0.0.1}:4221:4222
    volumes: ["node1:/var/lib/bdi-router"]
  node2:
    <<: *node
    hostname: node2
    build: !reset null
    pull_policy: never
    ports: !override
      - ${PUBLISH_ON:-127.0.0.1}:8082:8080
      - ${PUBLISH_ON:-127.0.0.1}:4222:4222
    volumes: ["node2:/var/lib/bdi-router"]
  node3:
    <<: *node
    hostname: node3
    build: !reset null
    pull_policy: never
    ports: !override
      - ${PUBLISH_ON:-127.0.0.1}:8083:8080
      - ${PUBLISH_ON:-127.0.0.1}:4223:4222
    volumes: ["node3:/var/lib/bdi-router"]

volumes:
  node1:
  node2:
  node3:
