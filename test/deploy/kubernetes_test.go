package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// bearer adds a token to requests.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

// startKubernetes runs an API server with no nodes, and returns its URL and a client for it.
func startKubernetes(t *testing.T) (string, *http.Client) {
	t.Helper()
	folder, a, token := t.TempDir(), testkit.FreeAddresses(t, 3), rand.Text()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalECPrivateKey(key)
	for name, data := range map[string][]byte{
		"/key":    pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
		"/tokens": []byte(token + ",test,test,system:masters\n"),
	} {
		if err := os.WriteFile(folder+name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testkit.StartServer(t, testkit.Command(t, tool(t, "etcd"), "--data-dir="+folder+"/etcd",
		"--listen-client-urls=http://"+a[0], "--advertise-client-urls=http://"+a[0], "--listen-peer-urls=http://"+a[1]), a[0])
	host, port, _ := net.SplitHostPort(a[2])
	testkit.StartServer(t, testkit.Command(t, tool(t, "kube-apiserver"), "--etcd-servers=http://"+a[0], "--cert-dir="+folder, "--token-auth-file="+folder+"/tokens",
		"--bind-address="+host, "--secure-port="+port, "--advertise-address="+host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=test", "--service-account-key-file="+folder+"/key", "--service-account-signing-key-file="+folder+"/key"), a[2])

	var certificate []byte
	testkit.Eventually(t, "the API server's certificate", func() bool {
		_, err := os.Stat(folder + "/apiserver.key") // which is written second
		certificate, _ = os.ReadFile(folder + "/apiserver.crt")
		return err == nil
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := &http.Client{Transport: bearer{token, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}
	awaitReady(t, client, "https://"+a[2]+"/api/v1/namespaces/default")
	return "https://" + a[2], client
}

type container struct {
	Command, Args []string
	VolumeMounts  []struct{ Name, MountPath string }
	Env           []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
}

// The API server checks the Job. The test then does a kubelet's part, with folders for volumes.
func TestInitContainerAddsGpuspanToAJob(t *testing.T) {
	server, client := startKubernetes(t)
	answer, err := fetch(client, http.MethodPost, server+"/apis/batch/v1/namespaces/default/jobs?fieldValidation=Strict", "application/yaml", read(t, deploy+"kubernetes.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	claim, err := fetch(client, http.MethodPost, server+"/api/v1/namespaces/default/persistentvolumeclaims?fieldValidation=Strict", "application/yaml", read(t, deploy+"kubernetes-state.yaml"))
	if err != nil || !strings.Contains(claim, `"name":"gpuspan-state"`) || !strings.Contains(answer, `"claimName":"gpuspan-state"`) {
		t.Fatalf("the Job's claim is not the one in %s: %v", claim, err)
	}
	var job struct {
		Spec struct {
			Template struct {
				Metadata struct{ Labels map[string]string }
				Spec     struct{ InitContainers, Containers []container }
			}
		}
	}
	decode(t, answer, &job)
	pod, volumes, backend := job.Spec.Template, t.TempDir(), testkit.NewCollector(t)
	fields := map[string]string{"metadata.name": "train-x7", "metadata.namespace": "default", "metadata.uid": "1234", "spec.nodeName": "node0"}
	for key, value := range pod.Metadata.Labels {
		fields["metadata.labels['"+key+"']"] = value
	}
	inImage := regexp.MustCompile(`(?m)^COPY .*/gpuspan (\S+)$`).FindStringSubmatch(read(t, deploy+"Dockerfile"))
	if inImage == nil {
		t.Fatal("the Dockerfile does not copy gpuspan")
	}

	pod.Spec.Containers[0].Args = []string{steps(t), "5", "0"}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		argv, env := slices.Concat(c.Command, c.Args), []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
		for i, arg := range c.Command {
			if arg == inImage[1] {
				argv[i] = gpuspan
			}
			for _, m := range c.VolumeMounts {
				if rest, inside := strings.CutPrefix(arg, m.MountPath+"/"); inside {
					argv[i] = filepath.Join(volumes, m.Name, rest)
					_ = os.Mkdir(filepath.Join(volumes, m.Name), 0o700)
				}
			}
		}
		for _, v := range c.Env {
			if strings.HasPrefix(v.Value, "http") {
				v.Value = backend.GRPC
			}
			for _, m := range c.VolumeMounts {
				if v.Value == m.MountPath {
					v.Value = filepath.Join(volumes, m.Name)
				}
			}
			env = append(env, v.Name+"="+v.Value+fields[v.ValueFrom.FieldRef.FieldPath])
		}
		run(t, env, argv[0], argv[1:]...).Succeeded(t)
		if len(c.Args) > 0 { // the same container again, with a program that fails
			run(t, env, argv[0], slices.Concat(c.Command[1:], []string{"sh", "-c", `"$0" 0 0; exit 1`, steps(t)})...)
		}
	}
	if rings, _ := filepath.Glob(volumes + "/gpuspan-state/gpuspan/*.gpuspan"); len(rings) != 1 {
		t.Errorf("after a crash, the volume holds %v", rings)
	}

	spans := backend.Spans().Named("step")
	if len(spans) != 5 {
		t.Fatalf("%d of 5 steps arrived", len(spans))
	}
	for key, want := range map[string]string{
		"gpuspan.job.id": "train", "k8s.pod.name": "train-x7", "k8s.namespace.name": "default", "k8s.pod.uid": "1234", "k8s.node.name": "node0",
	} {
		got := spans[0].Resource[key]
		if got != want {
			t.Errorf("%s is %v, want %s", key, got, want)
		}
	}
}
