"""Values and pure functions. Nothing here touches a file, a process or the network."""
