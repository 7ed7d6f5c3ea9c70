package fetch

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

// SecretsManager reads from the region of the given secret, with the instance's role.
func SecretsManager(ctx context.Context, secret string) (Store, error) {
	parsed, err := arn.Parse(secret)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", secret, err)
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(parsed.Region))
	if err != nil {
		return nil, err
	}
	client := secretsmanager.NewFromConfig(settings)
	return func(ctx context.Context, secret Reference) (string, string, error) {
		request := secretsmanager.GetSecretValueInput{SecretId: &secret.ARN}
		if secret.Version != "" {
			request.VersionId = &secret.Version
		}
		value, err := client.GetSecretValue(ctx, &request)
		if err != nil {
			return "", "", fmt.Errorf("reading %s: %w", secret.ARN, err)
		}
		return aws.ToString(value.SecretString), aws.ToString(value.VersionId), nil
	}, nil
}
