"""Where runs are trained: in the caller's process, in the detached worker or on a cluster."""
