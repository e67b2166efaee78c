def fill(path, size):
    with open(path, "wb") as file:
        return file.write(bytes(size))
