"""What these tests ask of a project, each through a view of its own."""

from lorebook.model.filter import Filter


def named(book, name):
    with book.views.open() as view:
        return view.record(name)


def events_of(book, stored):
    with book.views.open() as view:
        return view.history(stored)


def problems_of(book):
    with book.views.open() as view:
        return view.problems()


def selected(book, **conditions):
    with book.views.open() as view:
        return view.select(Filter(**conditions))
