package fetch

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func storeOf(secrets map[Reference]string) Store {
	return func(_ context.Context, secret Reference) (string, string, error) {
		text, found := secrets[secret]
		if !found {
			return "", "", fmt.Errorf("no %s in version %q", secret.ARN, secret.Version)
		}
		return text, "current", nil
	}
}

func pack(t *testing.T, manifest string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(manifest))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func TestUnreadableManifests(t *testing.T) {
	for complaint, text := range map[string]string{
		"use a newer image":        pack(t, `{"format": 2, "roles": []}`),
		"not what Terraform wrote": "edited by hand",
	} {
		_, err := storeOf(map[Reference]string{{ARN: "manifest"}: text}).Manifest(t.Context(), "manifest")
		require.ErrorContains(t, err, complaint)
	}
}

func TestNothingIsDeliveredUnlessAllIsSound(t *testing.T) {
	secrets := map[Reference]string{
		{ARN: "manifest"}: pack(t, `{
			"format": 1, "spec": {"format": 99},
			"nodes": {"pg1": {"keys": {"arn": "keys", "version": "1"}}},
			"internal": {"arn": "internal", "version": "1"}, "given": {"arn": "given", "version": "1"},
			"roles": {"app": {"arn": "app", "version": "2"}}
		}`),
		{"keys", "1"}: "hunter2", {"internal", "1"}: "{}", {"given", "1"}: "{}", {"app", "1"}: "old", {ARN: "app"}: "newest",
	}
	store := storeOf(secrets)
	manifest, err := store.Manifest(t.Context(), "manifest")
	require.NoError(t, err)
	refusal := func(node string) error {
		_, err := store.Delivery(t.Context(), manifest, node)
		return err
	}

	require.ErrorContains(t, refusal("pg3"), `does not list this node, "pg3"`)
	require.EqualError(t, refusal("pg1"), "keys is not what Terraform wrote")
	secrets[Reference{"keys", "1"}] = "{}"
	require.EqualError(t, refusal("pg1"), `no app in version "2"`)
	secrets[Reference{"app", "2"}] = "new"
	require.ErrorContains(t, refusal("pg1"), "spec: format 99")
}
