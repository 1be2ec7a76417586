"""Reading a cluster: kubeconfig, credentials, transport and listing."""
