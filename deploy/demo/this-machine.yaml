# Adds to what the agent discovers about the machine that it runs on.
kind: Node
nodeId: this-machine
pool: desk
totalCapacity: 2
