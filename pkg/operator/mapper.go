package operator

import (
	"net/http"
	"sync"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// rememberingMapper looks each kind up once. With --namespace the cache asks at every
// read, and the search would make a sixth of a busy operator's garbage.
type rememberingMapper struct {
	apimeta.RESTMapper

	known sync.Map
}

func newMapper(cfg *rest.Config, httpClient *http.Client) (apimeta.RESTMapper, error) {
	mapper, err := apiutil.NewDynamicRESTMapper(cfg, httpClient)
	return &rememberingMapper{RESTMapper: mapper}, err
}

// RESTMapping remembers no failure, since a peer's CRD may be installed later.
func (m *rememberingMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*apimeta.RESTMapping, error) {
	if len(versions) != 1 {
		return m.RESTMapper.RESTMapping(kind, versions...)
	}
	key := kind.WithVersion(versions[0])
	known, _ := m.known.Load(key)
	if mapping, ok := known.(*apimeta.RESTMapping); ok {
		return mapping, nil
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, key.Version)
	if err == nil {
		m.known.Store(key, mapping)
	}
	return mapping, err
}
