"""A way to a server on loopback that can be held up or cut, and knows whether anyone noticed."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.endpoint = port, f"http://127.0.0.1:{self.server_address[1]}"
        self.cutting, self.noticed, self.open = False, threading.Event(), threading.Event()
        self.open.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def away(self, cutting):
        """Requests and answers wait or, if `cutting`, are lost with their connections."""
        self.cutting = cutting
        self.noticed.clear()
        self.open.clear()
        try:
            yield self.noticed
        finally:
            self.open.set()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.port)) as server:
            other = {self.request: server, server: self.request}
            while data := (sender := select.select(list(other), [], [])[0][0]).recv(2**16):
                if not relay.open.is_set():
                    relay.noticed.set()
                    if relay.cutting:
                        return
                    relay.open.wait()
                other[sender].sendall(data)
