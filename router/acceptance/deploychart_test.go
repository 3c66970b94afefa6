//go:build unix

package acceptance

import (
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// chartObjects has what the tests read of a ConfigMap and a StatefulSet.
type chartObjects struct {
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		ServiceName, PodManagementPolicy string
		Replicas                         int
		Template                         struct {
			Spec struct{ Containers []chartContainer }
		}
	}
}

type chartContainer struct {
	Args         []string
	Env          []struct{ Name, Value string }
	VolumeMounts []struct{ Name, MountPath string }

	StartupProbe, ReadinessProbe, LivenessProbe chartProbe
}

type chartProbe struct{ HTTPGet struct{ Path, Scheme string } }

// helm returns a command on the chart, with the values that it requires.
func helm(t *testing.T, action string, more ...string) *exec.Cmd {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not installed")
	}
	return exec.Command("helm", append([]string{
		action, deployFolder + "helm/bdi-router", "--set", "image=bdi-router:test,publicURL=https://router.example",
	}, more...)...)
}

func renderChart(t *testing.T, values string, more ...string) (string, error) {
	command := helm(t, "template", append(more, "--values", "-")...)
	command.Stdin = strings.NewReader(values)
	output, err := command.CombinedOutput()
	return string(output), err
}

func chartWith(t *testing.T, values string) (objects chartObjects) {
	for _, template := range []string{"configmap", "statefulset"} {
		text, err := renderChart(t, values, "--show-only", "templates/"+template+".yaml")
		if err != nil || yaml.Unmarshal([]byte(text), &objects) != nil {
			t.Fatalf("%v: %s", err, text)
		}
	}
	return objects
}

func TestTheChartRuns(t *testing.T) {
	t.Parallel()
	for name, values := range map[string]string{
		"behind a proxy": `{behindProxy: true}`,
		"with TLS": `{tlsSecret: certificate, secrets: [store], config: {party-rate: 5000000, allow-sinks: [127.0.0.0/8],
  encryption-key-file: /etc/bdi-router/secrets/store/key}}`,
	} {
		t.Run(name, func(t *testing.T) {
			objects := chartWith(t, values)
			if objects.Spec.Replicas != 1 {
				t.Errorf("there are %d replicas", objects.Spec.Replicas)
			}
			container := objects.Spec.Template.Spec.Containers[0]
			d := newDeployed(t, container.VolumeMounts[0].MountPath)
			d.mount(container, objects.Data)
			address, stop := d.serve(container.Args...)
			for _, probe := range []chartProbe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
				d.probe(probe.HTTPGet.Scheme + "://" + address + probe.HTTPGet.Path)
			}
			d.run("party", "add", "terminal") // as by kubectl exec
			stop()
		})
	}
}

// mount gives a pod its files and variables.
func (d *deployed) mount(container chartContainer, configMap map[string]string) {
	volumes := map[string]map[string]string{
		"config": configMap, "tls": {"tls.crt": d.certificate, "tls.key": d.key}, "secret-0": {"key": strings.Repeat("test", 8)},
		"cluster": {"secret": deployedSecret},
	}
	for _, mount := range container.VolumeMounts {
		for name, text := range volumes[mount.Name] {
			d.write(mount.MountPath+"/"+name, text)
		}
	}
	for _, variable := range container.Env {
		d.env = append(d.env, variable.Name+"="+variable.Value)
	}
}

func TestTheChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"behindProxy=true", "tlsSecret=a,replicas=3,clusterSecret=b"} {
		if output, err := helm(t, "lint", "--strict", "--set", values).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", values, err, output)
		}
	}
}

func TestTheChartRefusesUnsafeValues(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		`{}`:                                  "give either tlsSecret, or behindProxy",
		`{tlsSecret: a, behindProxy: true}`:   "give either tlsSecret, or behindProxy",
		`{behindProxy: "false"}`:              "behindProxy",
		`{tlsSecret: a, replicas: 2}`:         "replicas",
		`{tlsSecret: a, replicas: 3}`:         "replicas=3 and clusterSecret together",
		`{tlsSecret: a, clusterSecret: b}`:    "replicas=3 and clusterSecret together",
		`{tlsSecret: a, config: {tlsKey: b}}`: "config.tlsKey is set by the chart",
	} {
		if output, err := renderChart(t, values); err == nil || !strings.Contains(output, cause) {
			t.Errorf("%s gives %v: %.300s", values, err, output)
		}
	}
}
