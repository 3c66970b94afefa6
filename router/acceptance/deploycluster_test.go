//go:build unix

package acceptance

import (
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"sigs.k8s.io/yaml"

	"github.com/bdi-router/bdi-router/router/routertest"
)

var deployedSecret = strings.Repeat("test", 16)

// runNodes starts a router on each of some hosts, which layOut prepares, and checks
// that they are one. The names are all that the hosts can resolve.
func runNodes(t *testing.T, hosts []string, layOut func(host string, addresses map[string]string) (d *deployed, args []string)) {
	addresses := map[string]string{}
	for _, host := range hosts {
		addresses[host+":6222"] = routertest.FreeAddress(t)
	}
	var nodes []*deployed
	var starts [][]string
	for _, host := range hosts {
		own := maps.Clone(addresses)
		own["0.0.0.0:6222"] = addresses[host+":6222"]
		d, args := layOut(host, own)
		name, _, _ := strings.Cut(host, ".")
		nodes, starts = append(nodes, d), append(starts, append(slices.Clip(args), "--node="+name)) // for its host name
	}
	ready, stop := make([]func() string, len(nodes)), make([]func(), len(nodes))
	for i, d := range nodes {
		ready[i], stop[i] = d.start(starts[i]...)
	}
	var parties []*routertest.Party
	for i := range nodes {
		parties = append(parties, &routertest.Party{T: t, ID: "terminal", URL: "http://" + ready[i](), Patient: true})
	}
	token, err := nodes[0].command("token", "terminal", "--data=/var/lib/bdi-router/data").Output()
	nodes[0].check(err)
	for i, party := range parties {
		party.Token = strings.TrimSpace(string(token))
		routertest.Eventually(t, hosts[i]+" to be ready", func() bool { return party.Call("GET /readyz", "").Status == http.StatusOK })
	}
	path := parties[0].Channel("cargo")
	id := parties[1].Publish("cargo", routertest.Event("loading", "box"))[0].ID
	parties[2].Call("GET "+path+"/notifications?wait=10", "").Must(http.StatusOK, id)
	for _, d := range nodes {
		d.run("key", "list", "--data=/var/lib/bdi-router/data") // Compose's health check
	}
	for _, stop := range stop {
		stop()
	}
}

func TestTheUnitRunsOnThreeMachines(t *testing.T) {
	t.Parallel()
	const unit = "systemd/bdi-router.service"
	runNodes(t, []string{"node1.example", "node2.example", "node3.example"}, func(_ string, addresses map[string]string) (*deployed, []string) {
		d := newDeployed(t, "/var/lib/"+directive(t, unit, "StateDirectory="))
		d.nodes = addresses
		d.configure("listen|nats-listen|public-url|behind-proxy|partitions|cluster[a-z-]*")
		d.write("/etc/bdi-router/cluster-secret", deployedSecret)
		return d, strings.Fields(directive(t, unit, "ExecStart="))[1:]
	})
}

func TestTheComposeFileForThreeRuns(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("docker-compose"); err != nil {
		t.Skip("docker-compose is not installed")
	}
	var compose struct {
		Services map[string]struct {
			Hostname    string
			Environment map[string]string
			Ports       []struct{ Published string }
			Volumes     []struct{ Source, Target string }
		}
	}
	text, err := exec.Command("docker-compose", "-f", deployFolder+"compose.cluster.yaml", "config", "--format", "json").Output()
	if err != nil || json.Unmarshal(text, &compose, json.MatchCaseInsensitiveNames(true)) != nil {
		t.Fatalf("%v: %s", err, text)
	}
	published := map[string]bool{}
	runNodes(t, []string{"node1", "node2", "node3"}, func(host string, addresses map[string]string) (*deployed, []string) {
		service := compose.Services[host]
		d, args := deployedImage(t)
		d.nodes = addresses
		for name, value := range service.Environment {
			d.env = append(d.env, name+"="+value)
		}
		for _, port := range service.Ports {
			if published[port.Published] {
				t.Errorf("port %s is published twice", port.Published)
			}
			published[port.Published] = true
		}
		if volumes := fmt.Sprint(service.Volumes); service.Hostname != host || len(service.Volumes) != 2 || !strings.Contains(volumes, host+" /var/lib/bdi-router") {
			t.Errorf("%s has the name %q and the volumes %s", host, service.Hostname, volumes)
		}
		d.configure("public-url|behind-proxy")
		d.write("/etc/bdi-router/cluster-secret", deployedSecret)
		return d, args
	})
}

func TestTheChartRunsThreeNodes(t *testing.T) {
	t.Parallel()
	const values = `{behindProxy: true, replicas: 3, clusterSecret: nodes}`
	set := chartWith(t, values)
	var headless struct {
		Metadata struct{ Name string }
		Spec     struct {
			ClusterIP                string
			PublishNotReadyAddresses bool
		}
	}
	text, err := renderChart(t, values, "--show-only", "templates/nodes.yaml")
	if err != nil || yaml.Unmarshal([]byte(text), &headless) != nil || headless.Metadata.Name != set.Spec.ServiceName ||
		headless.Spec.ClusterIP != "None" || !headless.Spec.PublishNotReadyAddresses || set.Spec.PodManagementPolicy != "Parallel" {
		t.Fatalf("the pods of %+v would not meet: %v\n%s", set.Spec, err, text)
	}
	var hosts []string
	for i := range set.Spec.Replicas {
		hosts = append(hosts, fmt.Sprintf("%s-%d.%s", set.Metadata.Name, i, set.Spec.ServiceName))
	}
	runNodes(t, hosts, func(_ string, addresses map[string]string) (*deployed, []string) {
		container := set.Spec.Template.Spec.Containers[0]
		d := newDeployed(t, container.VolumeMounts[0].MountPath)
		d.nodes = addresses
		d.mount(container, set.Data)
		return d, container.Args
	})
}
