"""Where jobs run: workers on this machine or on a cluster, and what they find there."""
