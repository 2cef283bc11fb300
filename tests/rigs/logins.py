"""What logging in takes on the controller: agents, and someone to answer prompts."""

import contextlib
import subprocess

from hostsync.demo.scratch import wait_for


@contextlib.contextmanager
def agent(cluster, *keys):
    """An ssh-agent that holds these keys. Gives its socket."""
    socket = cluster.folder / "agent"
    # The shell ends the agent when its stdin closes, as it does however this process dies.
    script = 'ssh-agent -D -a "$0" >/dev/null & cat; kill $!; wait'
    holder = subprocess.Popen(["sh", "-c", script, socket], stdin=subprocess.PIPE)
    try:
        wait_for(socket.exists, "the agent")
        wait_for(lambda: cluster.run("ssh-add", *keys, env={"SSH_AUTH_SOCK": socket}).code == 0, "ssh-add")
        yield socket
    finally:
        holder.communicate()


class Person:
    """A Prompter. `answers` maps a part of a prompt to what is typed."""

    def __init__(self, answers=None, *, agrees=True):
        self.answers = answers or {}
        self.agrees = agrees
        self.asked = []

    def secret(self, prompt):
        self.asked.append(prompt)
        return next(answer for part, answer in self.answers.items() if part in prompt)

    def confirm(self, question):
        self.asked.append(question)
        return self.agrees
