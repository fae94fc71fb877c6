apiVersion: v2
name: inkveil
description: Any of the roles of an Inkveil cluster
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
