apiVersion: v2
name: remit
description: Governed, durable agent runs for organizations
type: application
version: 0.1.0
appVersion: 0.1.0
# The API's pause before it stops is a `sleep` action, which needs 1.30.
kubeVersion: ">=1.30.0-0"
