"""What logging in takes on the controller: agents, and someone to answer prompts."""

import contextlib
import os
import pty
import select
import subprocess
import termios

from hostsync.demo.scratch import wait_for
from tests.rigs.driver import Ran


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


def at_terminal(cluster, *arguments, answers):
    """Run hostsync on a terminal, and answer each (prompt, keys or signal) in turn. `out` is the screen."""
    ours, theirs = pty.openpty()
    process = cluster.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env={"COLUMNS": "200"})
    screen, answered, answers = b"", 0, list(answers)
    try:
        while (output := select.select([ours], [], [], 0.05)[0]) or process.poll() is None:
            screen += os.read(ours, 65536) if output else b""
            if answers and answers[0][0].encode() in screen[answered:]:
                answered = len(screen)
                reply = answers.pop(0)[1]
                os.write(ours, reply.encode()) if isinstance(reply, str) else process.send_signal(reply)
        assert termios.tcgetattr(theirs)[3] & termios.ECHO, "the terminal no longer echoes"
        assert not answers, screen
        return Ran(process.returncode, screen.decode(), "")
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def logged(host, words):
    """How often the host's sshd has said this."""
    return host.log.read_text().count(words)
