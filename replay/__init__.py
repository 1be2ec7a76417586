"""Asks a real kube-scheduler, on a control plane that is started for the purpose."""
