rbac: {create: false}
