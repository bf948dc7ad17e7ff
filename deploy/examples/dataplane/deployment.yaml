# Shows what a run would change on the hosts that are new, stale, drifted or failed.
# Create it again with another name and without dryRun to make those changes.
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneDeployment
metadata:
  name: preview
spec:
  roles: [compute]
  scope: Outdated
  dryRun: true
  # Lets you read the manifest first: the run starts when this is false.
  paused: true
  startBefore: "2030-01-01T00:00:00Z" # Set this to soon after the run should start.
