# One chanwatch on each node watches the Go processes of every pod. docs/guides/kubernetes.md explains each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: chanwatch
  labels:
    # The baseline level forbids hostPID, hostPath and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: chanwatch
  namespace: chanwatch
  labels:
    app.kubernetes.io/name: chanwatch
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: chanwatch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chanwatch
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      # A tainted node runs Go processes too.
      tolerations:
        - operator: Exists
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: chanwatch
          # Build it from the Containerfile, push it to your registry, and put that name here.
          image: chanwatch.invalid/chanwatch:0.1.0
          args:
            - watch
            - --cgroup=/host/kubepods
            - --models=/models
            - --metrics=0.0.0.0:9464
            - --json=-
            - --budget=2%
            - --max-pause=100ms
            - --max-memory=512MiB
            - --record-last=1MiB
            - --record-dir=/recordings
          ports:
            - name: metrics
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            # No CPU limit: an agent that is throttled in a pause holds its target.
            limits:
              memory: 768Mi
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              # Before Linux 6.10, some kernels also want SYS_ADMIN.
              add: [BPF, PERFMON, SYS_PTRACE]
          volumeMounts:
            - name: kubepods
              mountPath: /host/kubepods
              readOnly: true
            - name: models
              mountPath: /models
              readOnly: true
            - name: recordings
              mountPath: /recordings
      volumes:
        - name: kubepods
          hostPath:
            # With the kubelet's cgroupfs driver, this is /sys/fs/cgroup/kubepods.
            path: /sys/fs/cgroup/kubepods.slice
            type: Directory
        - name: models
          hostPath:
            path: /var/lib/chanwatch-models
            type: DirectoryOrCreate
        - name: recordings
          emptyDir:
            sizeLimit: 1Gi
