namespaced: true
protectedNamespaces: []
defaultPolicy: {enabled: false, mode: Audit}
serviceAccount: {create: false, name: my-operator}
rbac: {aggregate: false}
