# By default a client refuses a self-signed, an expired and a wrong-host certificate, and accepts a good one.
import asyncio
import os
import socket
import ssl
import tempfile
import threading

AUTHORITY = """\
-----BEGIN CERTIFICATE-----
MIIBFjCByaADAgECAgEBMAUGAytlcDASMRAwDgYDVQQDDAdUZXN0LUNBMCAXDTIw
MDEwMTAwMDAwMFoYDzk5OTkxMjMxMjM1OTU5WjASMRAwDgYDVQQDDAdUZXN0LUNB
MCowBQYDK2VwAyEARdsU0IHSFoIygBx/wBFiOpzeRKWNwGuipn9Z0eUTgW+jQjBA
MA8GA1UdEwEB/wQFMAMBAf8wDgYDVR0PAQH/BAQDAgIEMB0GA1UdDgQWBBSHjTMh
j3KajQvv4XyywePbReCQaTAFBgMrZXADQQB+Tt4Ia9hwrMJlwSCkf4EwPMDM2huY
pHYcX4fyA55XBy5ZcNRac4wNzt/o+jUVwguivmj82OTeGkW6FBMxhzsH
-----END CERTIFICATE-----
"""
# Made for this test, and used for nothing else.
KEY = """\
-----BEGIN PRIVATE KEY-----
MC4CAQAwBQYDK2VwBCIEIGjB/lxeuXR1uhCq4KnGNZYXuhGkGBf7vsjnI8F/4Ym9
-----END PRIVATE KEY-----
"""
CERTIFICATES = {
    "good": """\
-----BEGIN CERTIFICATE-----
MIIBLjCB4aADAgECAgECMAUGAytlcDASMRAwDgYDVQQDDAdUZXN0LUNBMCAXDTIw
MDEwMTAwMDAwMFoYDzk5OTkxMjMxMjM1OTU5WjAUMRIwEAYDVQQDDAlsb2NhbGhv
c3QwKjAFBgMrZXADIQDRp4mRasR06M2nd9Nd4usUD+rAR6mGiM7qpmgrsRj2BKNY
MFYwFAYDVR0RBA0wC4IJbG9jYWxob3N0MB0GA1UdDgQWBBRAwkGee5PvvftukVYz
XO4GUzDDADAfBgNVHSMEGDAWgBSHjTMhj3KajQvv4XyywePbReCQaTAFBgMrZXAD
QQBTqDCxmUK4Chq2/PhtyyHh5sKGccPhn4/B36TbdmBlirBCjMNL57R5MYTlrQ+Z
xhAoSC0R4g1D9OmF9VMzCbYL
-----END CERTIFICATE-----
""",
    "self-signed": """\
-----BEGIN CERTIFICATE-----
MIIBMDCB46ADAgECAgECMAUGAytlcDAUMRIwEAYDVQQDDAlsb2NhbGhvc3QwIBcN
MjAwMTAxMDAwMDAwWhgPOTk5OTEyMzEyMzU5NTlaMBQxEjAQBgNVBAMMCWxvY2Fs
aG9zdDAqMAUGAytlcAMhANGniZFqxHTozad3013i6xQP6sBHqYaIzuqmaCuxGPYE
o1gwVjAUBgNVHREEDTALgglsb2NhbGhvc3QwHQYDVR0OBBYEFEDCQZ57k++9+26R
VjNc7gZTMMMAMB8GA1UdIwQYMBaAFEDCQZ57k++9+26RVjNc7gZTMMMAMAUGAytl
cANBADBuBCZmGQV6x1bee7In5yifQnQTw6rx18ub9Z1mKxnHe49pl85cTRLtIkD3
ZZSgnUtfn50g8SZdDCjLbh7TnQY=
-----END CERTIFICATE-----
""",
    "expired": """\
-----BEGIN CERTIFICATE-----
MIIBLDCB36ADAgECAgECMAUGAytlcDASMRAwDgYDVQQDDAdUZXN0LUNBMB4XDTIw
MDEwMTAwMDAwMFoXDTIxMDEwMTAwMDAwMFowFDESMBAGA1UEAwwJbG9jYWxob3N0
MCowBQYDK2VwAyEA0aeJkWrEdOjNp3fTXeLrFA/qwEephojO6qZoK7EY9gSjWDBW
MBQGA1UdEQQNMAuCCWxvY2FsaG9zdDAdBgNVHQ4EFgQUQMJBnnuT7737bpFWM1zu
BlMwwwAwHwYDVR0jBBgwFoAUh40zIY9ymo0L7+F8ssHj20XgkGkwBQYDK2VwA0EA
R03mv1TzniFRNZ293HgiQy+AMM1u4q+wyMQeeVXXCDBSwH94S+uVMBndlFDTNRdh
YOnCMmnyr/AwVpjG9XifCg==
-----END CERTIFICATE-----
""",
    "wrong host": """\
-----BEGIN CERTIFICATE-----
MIIBNjCB6aADAgECAgECMAUGAytlcDASMRAwDgYDVQQDDAdUZXN0LUNBMCAXDTIw
MDEwMTAwMDAwMFoYDzk5OTkxMjMxMjM1OTU5WjAYMRYwFAYDVQQDDA1vdGhlci5p
bnZhbGlkMCowBQYDK2VwAyEA0aeJkWrEdOjNp3fTXeLrFA/qwEephojO6qZoK7EY
9gSjXDBaMBgGA1UdEQQRMA+CDW90aGVyLmludmFsaWQwHQYDVR0OBBYEFEDCQZ57
k++9+26RVjNc7gZTMMMAMB8GA1UdIwQYMBaAFIeNMyGPcpqNC+/hfLLB49tF4JBp
MAUGAytlcANBAPssTCyv+pw42H+fIE6UMiKSXzJcTYFTZJc8M9IQarWcsnKCVTLe
4nnEQ+7Zk8uKqpsGKKSFpBW89mfXj/dvYQY=
-----END CERTIFICATE-----
""",
}
folder = tempfile.TemporaryDirectory()


def saved(text):
    descriptor, path = tempfile.mkstemp(dir=folder.name)
    with open(descriptor, "w") as file:
        file.write(text)
    return path


def server_context(name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(saved(CERTIFICATES[name]), saved(KEY))
    return context


def echo(listener, context):
    try:
        with context.wrap_socket(listener.accept()[0], server_side=True) as peer:
            while data := peer.recv(65536):
                peer.sendall(data)
    except OSError:
        pass


def talk(name, conversation):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=echo, args=(listener, server_context(name)))
        server.start()
        try:
            plain = socket.create_connection(listener.getsockname())
            with ssl.create_default_context().wrap_socket(plain, server_hostname="localhost") as client:
                return conversation(client)
        except ssl.SSLCertVerificationError as error:
            return error.reason, error.verify_code, error.verify_message
        finally:
            server.join()


def greet(client):
    client.sendall(b"hello")
    return client.recv(5), client.version(), client.getpeercert()["subjectAltName"]


def read_while_writing(client):
    data = bytes(range(256)) * 20_000
    writer = threading.Thread(target=client.sendall, args=(data,))
    writer.start()
    with client.makefile("rb") as file:
        is_same = file.read(len(data)) == data
    writer.join()
    return is_same


async def talk_asynchronously(name):
    async def answer(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=server_context(name)) as server:
        try:
            address = server.sockets[0].getsockname()
            reader, writer = await asyncio.open_connection(*address, ssl=True, server_hostname="localhost")
        except ssl.SSLCertVerificationError as error:
            return error.verify_code
        writer.write(b"hello\n")
        line = await reader.readline()
        writer.close()
        return line


os.environ.pop("SSL_CERT_FILE", None)
print("unknown authority:", talk("good", greet))
os.environ["SSL_CERT_FILE"] = saved(AUTHORITY)
for name in CERTIFICATES:
    print(f"{name}:", talk(name, greet), asyncio.run(talk_asynchronously(name)))
print("two threads:", talk("good", read_while_writing))
folder.cleanup()
