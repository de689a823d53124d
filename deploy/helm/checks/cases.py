"""Values that the chart must accept, and values that it must refuse."""

from typing import Any

Values = dict[str, Any]

LEAST: Values = {"image": {"repository": "team/wardroom"}, "existingSecret": "keys"}

PLACED: Values = {
    "persistence": {"size": "50Gi", "storageClass": "fast"},
    "resources": {"requests": {"cpu": 2, "memory": "4Gi"}, "limits": {"memory": "4Gi"}},
    "nodeSelector": {"pool": "agents"},
    "tolerations": [{"key": "pool", "operator": "Exists", "effect": "NoSchedule"}],
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "Exists"}]}]
            }
        }
    },
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {}}
    ],
}

EVERYTHING: Values = {
    "image": {"repository": "team/wardroom", "digest": "sha256:" + "0" * 64, "pullPolicy": "Always"},
    "imagePullSecrets": [{"name": "pull"}],
    "existingSecret": "keys",
    "networkSecrets": {"LLM_KEY": {"name": "models", "key": "key"}, "NO": {"name": "123", "key": "true"}},
    "tls": {"existingSecret": "certificate"},
    "graceSeconds": 600,
    "voters": PLACED | {"replicas": 5},
    "workers": PLACED | {"replicas": 4},
    "gateways": {"replicas": 2, "affinity": {"podAntiAffinity": {}}},
    "service": {
        "type": "LoadBalancer",
        "port": 443,
        "annotations": {"team": "agents"},
        "gatewaysOnly": True,
        "externalTrafficPolicy": "Local",
    },
    "ingress": {
        "enabled": True,
        "className": "edge",
        "annotations": {"team": "agents"},
        "hosts": ["agents.example", "*.agents.example"],
        "tls": [{"hosts": ["agents.example"], "secretName": "edge"}],
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "metrics"}, "tlsConfig": {"serverName": "a.example"}},
    "extraEnv": [
        {"name": "WARDROOM_MODEL_DIR", "value": "/models"},
        {"name": "OTEL_EXPORTER_OTLP_HEADERS", "valueFrom": {"secretKeyRef": {"name": "otel", "key": "headers"}}},
    ],
    "extraVolumes": [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}],
    "extraVolumeMounts": [{"name": "models", "mountPath": "/models", "readOnly": True}],
    "podAnnotations": {"rotated": "1"},
    "podLabels": {"team": "agents", "app.kubernetes.io/name": "ignored"},
    "priorityClassName": "system-cluster-critical",
    "serviceAccountName": "agents",
    "clusterDomain": "k8s.example",
}

# By the name of the release.
ACCEPTED: dict[str, Values] = {
    "wardroom": LEAST,
    "everything": EVERYTHING,
    "single": LEAST | {"voters": {"replicas": 1}, "service": {"type": "NodePort"}, "fullnameOverride": "agents"},
    "the-longest-name-that-helm-allows-a-release-to-have-x": LEAST
    | {"voters": {"replicas": 7}, "workers": {"replicas": 100}, "gateways": {"replicas": 20}},
}

# What is laid over LEAST, and words that the refusal must hold.
REFUSED: list[tuple[Values, str]] = [
    ({"image": {"repository": ""}}, "set image.repository"),
    ({"image": {"repository": "team/wardroom:1"}}, "repository"),
    ({"image": {"repository": "team/wardroom", "tag": 1.10}}, "tag"),
    ({"existingSecret": ""}, "set existingSecret"),
    ({"rootKey": "a-key-in-plain-text"}, "rootKey"),
    ({"worker": {"replicas": 2}}, "worker"),
    ({"workers": {"replica": 2}}, "replica"),
    ({"workers": {"replicas": -1}}, "replicas"),
    ({"workers": {"replicas": 125}}, "at most 127"),
    ({"voters": {"replicas": 0}}, "1, 3, 5, 7"),
    ({"voters": {"replicas": 2}}, "1, 3, 5, 7"),
    ({"voters": {"podAntiAffinity": "soft"}}, "preferred"),
    ({"voters": {"persistence": {"size": "10GB"}}}, "size"),
    ({"voters": {"resources": {"limit": {}}}}, "limit"),
    ({"graceSeconds": "20s"}, "graceSeconds"),
    ({"networkSecrets": {"LLM_KEY": "a-key-in-plain-text"}}, "LLM_KEY"),
    ({"networkSecrets": {"LLM-KEY": {"name": "models", "key": "key"}}}, "LLM-KEY"),
    ({"extraEnv": [{"name": "WARDROOM_SECRET_LLM_KEY", "value": "plain"}]}, "in plain text"),
    ({"extraEnv": [{"name": "OTEL_EXPORTER_OTLP_HEADERS", "value": "x-key=plain"}]}, "use valueFrom"),
    ({"extraEnv": [{"name": "WARDROOM_ROOT_KEY", "value": "plain"}]}, "may not set WARDROOM_ROOT_KEY"),
    ({"extraEnv": [{"name": "WARDROOM_ROOT_KEY_FILE", "value": "/key"}]}, "may not set WARDROOM_ROOT_KEY_FILE"),
    ({"extraEnv": [{"name": "WARDROOM_GRACE", "value": "1h"}]}, "may not set WARDROOM_GRACE"),
    ({"extraEnv": [{"name": "WARDROOM_JOIN", "value": "other:7701"}]}, "may not set WARDROOM_JOIN"),
    ({"service": {"gatewaysOnly": True}}, "needs gateways.replicas"),
    ({"ingress": {"enabled": True}}, "ingress.hosts"),
    ({"serviceMonitor": {"enabled": True}, "tls": {"existingSecret": "certificate"}}, "serverName"),
    ({"fullnameOverride": "1st"}, "fullnameOverride"),
]
