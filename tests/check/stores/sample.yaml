apiVersion: stores.example.com/v1
kind: Store
metadata: {name: notes}
spec: {members: 3}
