"""esophagus-suite priors"""

from argparse import Namespace

from esophagus_suite.cli.console import print_json, print_table
from esophagus_suite.errors import InputError
from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.card import model_folder, read_card
from esophagus_suite.priors.encoding import Encoding
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.structures import value_table
from esophagus_suite.priors.writing import channel_images, check_destination, write_channels


def run(options: Namespace) -> int:
    check_destination(options.output, [options.ct, options.source])
    encoding = chosen_encoding(options)
    ct = read_ct(options.ct, options.series, options.source)
    priors = read_priors(
        options.source, ct, encoding.values, labels=options.labels, absent=options.absent
    )
    if not priors.pieces:
        raise InputError(f"{options.source} holds none of: {', '.join(encoding.values)}")
    write_channels(channel_images(priors, encoding, ct.image), encoding, options.output)
    if options.json:
        print_json(
            {
                "encoding": encoding.name,
                "values": encoding.values,
                "found": priors.found,
                "missing": priors.missing,
                "absent": priors.absent,
                "notes": priors.notes,
                "output": str(options.output),
            }
        )
    else:
        rows = priors.rows(encoding.values)
        print_table(
            {f"{name} ({encoding.values[name]})": state for name, state in rows.items()}
            | {"Encoding": encoding.name, "Written to": options.output},
            priors.notes,
        )
    return 0


def chosen_encoding(options: Namespace) -> Encoding:
    if options.model is None:
        name = options.encoding or "mi"
        return Encoding(name, value_table(name, options.prior_set))
    if options.prior_set is not None:
        raise InputError("a model has its own set of priors; leave out --prior-set")
    encoding = read_card(model_folder(options.model)).prior_encoding
    if not encoding.values:
        raise InputError(f"the model {options.model} takes no priors")
    return encoding
