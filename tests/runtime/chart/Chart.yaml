apiVersion: v2
name: inspector
version: 1.0.0
