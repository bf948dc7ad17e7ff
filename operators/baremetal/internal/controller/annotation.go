package controller

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxAnnotationBytes is more than any record that the operator writes.
const maxAnnotationBytes = 64 << 10

// annotation decodes a record that the operator keeps on an object. One that is
// damaged is present, and zero.
func annotation[T any](obj client.Object, key string) (record T, present bool) {
	text, present := obj.GetAnnotations()[key]
	return decode[T](text), present
}

func annotate[T any](obj client.Object, key string, record T) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: encode(record)}))
}

func decode[T any](text string) T {
	var record, zero T
	if len(text) > maxAnnotationBytes || json.Unmarshal([]byte(text), &record) != nil {
		return zero
	}
	return record
}

func encode[T any](record T) string {
	text, _ := json.Marshal(record) // The records hold nothing that can't be encoded.
	return string(text)
}
