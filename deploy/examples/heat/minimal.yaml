# Heat from three Secrets. The database and its user exist already;
# Heat's own passwords and its encryption key are generated.
apiVersion: v1
kind: Secret
metadata:
  name: heat-database
stringData:
  host: mariadb
  username: heat
  password: change-me
---
apiVersion: v1
kind: Secret
metadata:
  name: heat-broker
stringData:
  transport_url: rabbit://heat:change-me@rabbitmq:5672/heat
---
apiVersion: v1
kind: Secret
metadata:
  name: keystone-admin
stringData:
  auth_url: http://keystone:5000/v3
  username: admin
  password: change-me
  project_name: admin
---
apiVersion: heat.rackyard.io/v1beta1
kind: Heat
metadata:
  name: heat
spec:
  imageProfile: LOCI
  release: "2025.1"
  containerImage: registry.example.com/heat:2025.1
  database:
    credentialsRef: {name: heat-database}
  messagingBus:
    credentialsRef: {name: heat-broker}
  keystone:
    credentialsRef: {name: keystone-admin}
