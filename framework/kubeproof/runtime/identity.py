"""Who a container runs as, and what it may do."""

from kubeproof.api import Object, dig
from kubeproof.errors import BadInput
from kubeproof.runtime import filesystem
from kubeproof.runtime.command import User
from kubeproof.runtime.images import Image

_NON_ROOT = 65532  # As in distroless images.
USUAL_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
"""Those that containerd gives to root."""


def user_of(pod: Object, container: Object, image: Image | None) -> User:
    """Raises what a kubelet would refuse."""
    security = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
    must_not_be_root = security.get("runAsNonRoot")
    if image:
        user, _, group = (image.config.get("User") or "0").partition(":")
    else:
        user, group = str(_NON_ROOT if must_not_be_root else 0), ""
    group = "" if "runAsUser" in security else group
    user, group = str(security.get("runAsUser", user)), str(security.get("runAsGroup", group))
    if must_not_be_root and user == "0":
        raise BadInput("container has runAsNonRoot and image will run as root")
    if must_not_be_root and not user.isdecimal():
        raise BadInput(f"container has runAsNonRoot and image has non-numeric user ({user}), cannot verify it")
    account = _entry(image, "/etc/passwd", user)
    if not (user.isdecimal() or account):
        raise BadInput(f"the image has no user {user}")
    group = (_entry(image, "/etc/group", group) or ["", "", group])[2] if group else account[3] if account else "0"
    if not group.isdecimal():
        raise BadInput(f"the image has no group {group}")
    groups = [int(group), *security.get("supplementalGroups", []), security.get("fsGroup", int(group))]
    if account and security.get("supplementalGroupsPolicy") != "Strict":
        rows = _rows(image, "/etc/group")
        groups += [int(row[2]) for row in rows if account[0] in row[3].split(",") and row[2].isdecimal()]
    return User(int(account[2] if account else user), int(group), tuple(sorted({*groups})))


def home_of(image: Image | None, user: User) -> str:
    account = _entry(image, "/etc/passwd", str(user.uid))
    return account[5] if account and account[5:] and account[5] else "/"


def capabilities_of(container: Object, user: User) -> list[str]:
    """Only root keeps any when its program starts."""
    added, dropped = (
        {each.removeprefix("CAP_") for each in dig(container, "securityContext", "capabilities", key, default=[])}
        for key in ("add", "drop")
    )
    usual = set() if "ALL" in dropped else USUAL_CAPABILITIES
    return sorted((usual | added) - dropped) if user.uid == 0 else []


def _entry(image: Image | None, table: str, name_or_number: str) -> list[str] | None:
    return next((row for row in _rows(image, table) if name_or_number in (row[0], row[2])), None)


def _rows(image: Image | None, table: str) -> list[list[str]]:
    file = image.root / filesystem.resolved(image.root, table).relative_to("/") if image else None
    lines = file.read_text(errors="replace").splitlines() if file and file.is_file() else []
    return [row for line in lines if len(row := line.split(":")) > 3]
