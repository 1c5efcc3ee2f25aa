"""Files in the volumes of real pods."""

from kubeproof.api import reference

CLAIM = reference("v1", "PersistentVolumeClaim", "data") | {
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
}
SECRET = reference("v1", "Secret", "login") | {"stringData": {"password": "a-made-up-one"}}


def mounting(real, *script, name="main", **mount):
    return real.container(*script, name=name, volumeMounts=[{"name": "v", "mountPath": "/v", **mount}])


def with_claim(real, name):
    return real.started(
        mounting(real), name=name, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
    )


def remove(real, obj):
    real.kube.delete(obj)
    real.until_gone(obj)


def test_a_claim_keeps_its_data_and_its_namesake_starts_empty(real):
    claim = real.kube.create(CLAIM)
    real.run(first := with_claim(real, "first"), "echo kept > /v/file")
    remove(real, first)
    real.note("in the next pod", real.run(second := with_claim(real, "second"), "cat /v/file"))
    remove(real, second)
    remove(real, claim)
    real.kube.create(CLAIM)
    real.note("in a new claim", real.run(with_claim(real, "third"), "ls /v"))


def test_containers_of_two_users_share_an_empty_dir(real):
    init = mounting(real, "echo prepared > /v/file; chown 70 /v/file", name="init") | {
        "securityContext": {"runAsUser": 0}
    }
    volumes = [{"name": "v", "emptyDir": {}}]
    pod = real.started(mounting(real), initContainers=[init], volumes=volumes, securityContext={"runAsUser": 70})
    real.note("files", real.run(pod, "echo more >> /v/file; echo $(cat /v/file; stat -c '%u %g %a' /v /v/file)"))


def test_fs_group_owns_an_empty_dir_and_what_is_made_in_it(real):
    security = {"runAsUser": 70, "fsGroup": 2000}
    pod = real.started(mounting(real), volumes=[{"name": "v", "emptyDir": {}}], securityContext=security)
    real.note("files", real.run(pod, "touch /v/file; stat -c '%u %g %a' /v /v/file").splitlines())


def test_only_fs_group_opens_a_secrets_private_file(real):
    real.kube.create(SECRET)
    volumes = [{"name": "v", "secret": {"secretName": "login", "defaultMode": 0o400}}]
    for name, more in (("without", {}), ("with", {"fsGroup": 2000})):
        pod = real.started(mounting(real), name=name, volumes=volumes, securityContext={"runAsUser": 70, **more})
        real.note(
            name, [real.run(pod, f"{each} /v/password") for each in ("stat -L -c '%u %g %a'", "wc -c <", "touch")]
        )


def test_any_user_reads_its_token(real):
    pod = real.started(securityContext={"runAsUser": 70})
    real.note("it begins with", real.run(pod, "head -c 2 /var/run/secrets/kubernetes.io/serviceaccount/token"))


def test_a_sub_path_is_a_file_or_a_folder(real):
    real.kube.create(reference("v1", "ConfigMap", "settings") | {"data": {"size": "small"}})
    mounts = [{"name": "c", "mountPath": "/etc/size", "subPath": "size"}, {"name": "v", "mountPath": "/all"}]
    mounts += [
        {"name": "v", "mountPath": "/part", "subPath": "a/b"},
        {"name": "v", "mountPath": "/ro", "readOnly": True},
    ]
    volumes = [{"name": "c", "configMap": {"name": "settings"}}, {"name": "v", "emptyDir": {}}]
    pod = real.started(real.container(volumeMounts=mounts), volumes=volumes, securityContext={"runAsUser": 70})
    for script in ("cat /etc/size", "touch /part/file; ls /all/a/b", "touch /ro/file"):
        real.note(script, real.run(pod, script))
