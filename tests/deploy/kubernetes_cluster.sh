# shellcheck shell=bash
# Starts etcd, kube-apiserver, the controllers and the scheduler. There is no kubelet: nodes are only records,
# and no pod starts by itself. For machine.sh.
need etcd kube-apiserver kube-controller-manager kube-scheduler kubectl

openssl genrsa -out accounts.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,test,test,system:masters" >tokens.csv
etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 2>etcd.log &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
  --endpoint-reconciler-type=none --cert-dir=certificates --token-auth-file=tokens.csv --authorization-mode=RBAC \
  --service-account-issuer=test --service-account-key-file=accounts.key \
  --service-account-signing-key-file=accounts.key --service-cluster-ip-range=10.96.0.0/24 \
  --allow-privileged --disable-admission-plugins=TaintNodesByCondition 2>apiserver.log &

export KUBECONFIG=$PWD/kubeconfig
cat >kubeconfig <<END
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: certificates/apiserver.crt}}]
users: [{name: test, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: fleetpeak}}]
current-context: test
END
await '^ok$' curl -sS --cacert certificates/apiserver.crt -H "Authorization: Bearer $token" \
  https://127.0.0.1:6443/readyz
kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
  --controllers=daemonset,job,serviceaccount,statefulset 2>controllers.log &
kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 2>scheduler.log &

for node in gpu{1..3}; do
  echo "{apiVersion: v1, kind: Node, metadata: {name: $node, labels: {nvidia.com/gpu.present: 'true'}},
         spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]},
         status: {capacity: {cpu: 64, memory: 512Gi, pods: 100, nvidia.com/gpu: 8}}}" | sed '1i ---'
done | kubectl create -f - >/dev/null
# As the GPU Operator makes it.
kubectl create -f - >/dev/null <<END
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: nvidia}, handler: nvidia}
END
