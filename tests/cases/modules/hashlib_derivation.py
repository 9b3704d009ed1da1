# Hashes by their other names, keys of every length, and key derivation.
import hashlib
import hmac

for name in "SHA-256", "sha512-256", "SHA3-224", "blake2b512", "ripemd160", "sm3", "md5-sha1":
    digest = hashlib.new(name, b"abc")
    print(digest.name, digest.block_size, digest.copy().hexdigest()[:16], hmac.digest(b"k", b"m", name).hex()[:16])
print(hashlib.new("SHAKE128", b"abc").hexdigest(5))
print([hmac.new(b"k" * size, b"m" * 5000, "sha256").hexdigest()[:8] for size in (0, 64, 65)])
for rounds, size in (1, None), (2, 45), (65_538, 3):
    print(hashlib.pbkdf2_hmac("sha1", b"password", b"salt", rounds, size).hex())
print(hashlib.scrypt(b"password", salt=b"salt", n=16, r=1, p=1, dklen=8).hex())
