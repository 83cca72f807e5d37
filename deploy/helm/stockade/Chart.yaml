apiVersion: v2
name: stockade
description: Sells a small stock to a large crowd, and never oversells or loses an order
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.23.0-0"
