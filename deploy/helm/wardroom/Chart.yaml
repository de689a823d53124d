apiVersion: v2
name: wardroom
description: A Wardroom cluster of voters, workers and gateways
type: application
version: 0.1.0
appVersion: "0.1.0"
# The `sleep` action of a lifecycle hook is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
