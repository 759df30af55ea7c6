"""Starting and stopping the flow on a state folder, alone or in a cluster, and recovering after a crash."""
