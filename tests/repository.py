"""A real git repository for tests to change."""

import subprocess


class Repository:
    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main")
        self.git("remote", "add", "origin", "https://example.org/acme/shop.git")

    def git(self, *arguments):
        identity = ("-c", "user.name=Tester", "-c", "user.email=tester@example.org")
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

    def commit(self, message, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
