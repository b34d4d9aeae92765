# Sparse peers as an Indexed Job, and their feeder, whose log has the report. They need:
# - a ReadWriteMany claim named %%NAME%%, with the blocks in its folder `ledger`;
# - the plan and its keys as a secret:
#     kubectl create secret generic %%NAME%% --from-file=plan.toml=PLAN --from-file=KEYS/
apiVersion: v1
kind: Service
metadata:
  name: %%NAME%%
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/instance: %%NAME%%
---
apiVersion: batch/v1
kind: Job
metadata:
  name: %%NAME%%
spec:
  completionMode: Indexed
  completions: %%PEERS%%
  parallelism: %%PEERS%%
  backoffLimitPerIndex: 10
  # A store is open in one process at a time.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      # These are results, which another try would repeat.
      - action: FailIndex
        onExitCodes: { operator: In, values: [1, 2, 3] }
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: %%NAME%%
    spec:
      subdomain: %%NAME%%
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: peer
          image: %%IMAGE%%
          command: [fabreplay, cluster, peer, /plan/plan.toml]
          args: [--keys, /plan, --store, /data/store, --listen, 0.0.0.0]
          volumeMounts:
            - { name: plan, mountPath: /plan, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: plan, secret: { secretName: %%NAME%% } }
        - { name: data, persistentVolumeClaim: { claimName: %%NAME%% } }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: %%NAME%%-feeder
spec:
  backoffLimit: 10
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      - action: FailJob
        onExitCodes: { operator: In, values: [1, 2, 3] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: feeder
          image: %%IMAGE%%
          # The peers would wait for ever for a feeder that cannot run.
          command:
            - sh
            - -c
            - |
              fabreplay cluster feed /plan/plan.toml /data/ledger --keys /plan "$@"
              status=$?
              [ $status != 2 ] || fabreplay cluster stop /plan/plan.toml --keys /plan
              exit $status
            - feeder
          args: [--store, /data/store]
          volumeMounts:
            - { name: plan, mountPath: /plan, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: plan, secret: { secretName: %%NAME%% } }
        - { name: data, persistentVolumeClaim: { claimName: %%NAME%% } }
