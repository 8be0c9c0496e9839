def pytest_collection_modifyitems(items):
    # The tutorials take minutes to compile; started last, they would leave the other workers idle.
    items.sort(key=lambda item: "tutorials" not in item.path.name)
