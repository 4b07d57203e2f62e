# Two replicas that share one VACUUM mutex. Set the image and the upstream, and make two secrets:
#
#     kubectl create secret tls ddlgate-tls --cert=fullchain.pem --key=key.pem
#     kubectl create secret generic ddlgate-lock --from-literal=url=postgresql://USER:PASSWORD@HOST/DB
#
# The certificate must carry the name by which dbt reaches the Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ddlgate
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ddlgate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ddlgate
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the preStop pause and DDLGATE_STOP_TIMEOUT together.
      terminationGracePeriodSeconds: 630
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ddlgate
          image: registry.example.com/ddlgate:0.2.0
          env:
            - name: DDLGATE_UPSTREAM
              value: warehouse.example.com:5439
            - name: DDLGATE_LOCK_URL
              valueFrom:
                secretKeyRef:
                  name: ddlgate-lock
                  key: url
            - name: DDLGATE_TLS_CERT
              value: /etc/ddlgate/tls.crt
            - name: DDLGATE_TLS_KEY
              value: /etc/ddlgate/tls.key
            - name: DDLGATE_LOG_FORMAT
              value: json
            - name: DDLGATE_STOP_TIMEOUT
              value: 10m
          ports:
            - name: sql
              containerPort: 6543
            - name: http
              containerPort: 9543
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
          lifecycle:
            # New connections keep arriving until every node has dropped this pod from the Service.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tls
              mountPath: /etc/ddlgate
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: ddlgate-tls
            defaultMode: 0440
---
apiVersion: v1
kind: Service
metadata:
  # A Service named ddlgate would set DDLGATE_PORT to a URL in the namespace's other pods.
  name: ddlgate-proxy
spec:
  selector:
    app.kubernetes.io/name: ddlgate
  ports:
    - name: sql
      port: 6543
      targetPort: sql
