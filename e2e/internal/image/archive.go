package image

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// WriteArchive writes an OCI image archive. It also has the manifest.json that `docker load` reads.
func WriteArchive(w io.Writer, reference string, image v1.Image) error {
	files, err := metadata(reference, image)
	if err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	for _, f := range files {
		if err := addFile(archive, f.name, int64(len(f.content)), bytes.NewReader(f.content)); err != nil {
			return err
		}
	}
	for _, layer := range layers {
		if err := addLayer(archive, layer); err != nil {
			return err
		}
	}
	return archive.Close()
}

type file struct {
	name    string
	content []byte
}

func metadata(reference string, image v1.Image) ([]file, error) {
	descriptor, descriptorErr := partial.Descriptor(image)
	manifest, manifestErr := image.Manifest()
	rawManifest, rawErr := image.RawManifest()
	config, configErr := image.RawConfigFile()
	if err := errors.Join(descriptorErr, manifestErr, rawErr, configErr); err != nil {
		return nil, err
	}
	index, indexErr := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2,
		MediaType:     types.OCIImageIndex,
		Manifests: []v1.Descriptor{{
			MediaType: descriptor.MediaType, Digest: descriptor.Digest, Size: descriptor.Size,
			Annotations: map[string]string{
				"io.containerd.image.name":          reference,
				"org.opencontainers.image.ref.name": reference[strings.LastIndex(reference, ":")+1:],
			},
		}},
	})
	forDocker := tarball.Descriptor{Config: blobPath(manifest.Config.Digest), RepoTags: []string{reference}}
	for _, layer := range manifest.Layers {
		forDocker.Layers = append(forDocker.Layers, blobPath(layer.Digest))
	}
	dockerManifest, dockerErr := json.Marshal(tarball.Manifest{forDocker})
	return []file{
		{"oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		{"index.json", index},
		{"manifest.json", dockerManifest},
		{blobPath(descriptor.Digest), rawManifest},
		{blobPath(manifest.Config.Digest), config},
	}, errors.Join(indexErr, dockerErr)
}

func addLayer(archive *tar.Writer, layer v1.Layer) error {
	descriptor, err := partial.Descriptor(layer)
	if err != nil {
		return err
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	return addFile(archive, blobPath(descriptor.Digest), descriptor.Size, content)
}

func addFile(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }
