# Starts four workers for one function on Kubernetes. Put in your own image, function and server.
#
#     kubectl create secret generic dandori-worker --from-literal=key="$DANDORI_KEY"
#     kubectl apply -f worker.yaml
#     kubectl scale deployment dandori-worker --replicas=20
#
# A worker only connects out, so it needs no Service. docs/workers.md says more.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dandori-worker
spec:
  replicas: 4
  selector:
    matchLabels:
      app.kubernetes.io/name: dandori-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dandori-worker
    spec:
      # After SIGTERM a worker finishes the calls in hand. This is a function's default timeout.
      terminationGracePeriodSeconds: 900
      automountServiceAccountToken: false
      # Functions start processes of their own, and this gives those that are orphaned a parent.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          # It holds `dandori`, the function's runtime and code, and /app/dandori.toml.
          image: registry.example.com/render-gif:1
          workingDir: /app
          command: [dandori, worker, --function, render-gif]
          env:
            - name: DANDORI_URL
              value: https://dandori.example.com
            - name: DANDORI_KEY
              valueFrom:
                secretKeyRef:
                  name: dandori-worker
                  key: key
          resources:
            # Enough for as many calls as the function's `concurrency`.
            requests:
              cpu: "4"
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
