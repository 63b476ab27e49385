package job

import (
	"cmp"
	"os"
	"strings"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// kubernetes describes the pod that this process is in, if any. Kubernetes itself provides only the pod's
// namespace, and its name as the host name. The other values come from variables that pod specs commonly add.
func kubernetes(host string) (attributes []Attribute) {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil
	}
	namespace, _ := os.ReadFile(namespaceFile)
	for _, a := range []Attribute{
		{"k8s.pod.name", cmp.Or(podVariable("POD_NAME"), os.Getenv("HOSTNAME"), host)},
		{"k8s.namespace.name", cmp.Or(podVariable("POD_NAMESPACE"), podVariable("NAMESPACE"), strings.TrimSpace(string(namespace)))},
		{"k8s.pod.uid", podVariable("POD_UID")},
		{"k8s.node.name", podVariable("NODE_NAME")},
	} {
		if a.Value != "" {
			attributes = append(attributes, a)
		}
	}
	return attributes
}

func podVariable(name string) string { return cmp.Or(os.Getenv("K8S_"+name), os.Getenv(name)) }
