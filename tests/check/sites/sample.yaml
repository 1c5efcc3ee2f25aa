apiVersion: v1
kind: ConfigMap
metadata: {name: texts}
data: {index.html: Welcome}
---
apiVersion: sites.example.com/v1
kind: Site
metadata: {name: shop}
spec: {image: "example.invalid/web:1", content: texts}
