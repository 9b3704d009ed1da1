"""Sockets on loopback and in pairs: data, timeouts, readiness and passed descriptors."""
import os
import select
import socket

with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname(), 5) as client:
    peer, address = server.accept()
    print(address == client.getsockname(), client.gettimeout(), peer.getblocking())
    client.settimeout(0.01)
    try:
        client.recv(1)
    except TimeoutError as error:
        print(error)
    with peer, select.epoll() as watcher:
        watcher.register(peer, select.EPOLLIN)
        print(watcher.poll(0))
        client.sendall(b"one\ntwo\n")
        print(watcher.poll(5) == [(peer.fileno(), select.EPOLLIN)], select.select([peer], [], [], 5)[0] == [peer])
        client.shutdown(socket.SHUT_WR)
        with peer.makefile() as lines:
            print(list(lines))

left, right = socket.socketpair()
with left, right:
    reader, writer = os.pipe()
    socket.send_fds(left, [b"take ", b"this"], [writer])
    message, [copy], *_ = socket.recv_fds(right, 100, 1)
    os.write(copy, b"through the copy")
    print(message, os.read(reader, 100))

print(socket.getaddrinfo("127.0.0.1", 80, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST))
print([socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, ip)) for ip in ("0::1", "::1.2.3.4", "1:0:0:2::")])
