# /etc/bdi-router/config.yaml, for the systemd unit and the Compose file.
# Any flag of `bdi-router serve --help` is a key here.

data: /var/lib/bdi-router/data
log-format: json

# The URL that parties use.
#public-url: https://router.example

# To be reached from elsewhere, give a certificate...
#tls-cert: /etc/bdi-router/tls.crt
#tls-key: /etc/bdi-router/tls.key

# ...or say that a proxy provides TLS, and let only that proxy reach the router.
#behind-proxy: true

# Loopback unless given. The image sets these itself.
#listen: 0.0.0.0:8080
#nats-listen: 0.0.0.0:4222

# A cluster has use for one on each node. The number can only grow.
#partitions: 3

# For a node of a cluster. These, public-url and the secret are the same on each.
# The Compose file for three sets them itself.
#cluster: [node1.example:6222, node2.example:6222, node3.example:6222]
#cluster-listen: 0.0.0.0:6222
#cluster-secret-file: /etc/bdi-router/cluster-secret
