"""`fleetlens rule evidence`."""

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_outcome, print_table, progress_bar
from fleetlens_core.json_lines import AsJson, print_json


def evidence(*, model: str | None = None, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """Show how often vends failed by where the coil rested, from the lists that `import vends` has read.

    Parameters
    ----------
    model
        Only this machine model.
    """
    from fleetlens_backend.fleet.names import is_named
    from fleetlens_backend.vending.evidence import weigh_evidence

    with progress_bar("Comparing"):
        found = weigh_evidence(store.open())
    findings = [finding for finding in found.findings if is_named(finding.model, model)]
    if as_json:
        print_json(findings)
        return
    for finding in findings:
        print_outcome(f"{f'Model {finding.model}' if finding.model else 'No model'}, by {finding.by}", False)
        header = ["Rest", "Failures", finding.basis.capitalize(), "Slots", "Per 1,000 (95% interval)"]
        rows = [
            [r.rest, f"{r.failures:,}", f"{r.out_of:,.0f}", f"{r.slots:,}", r.words] for r in finding.rates
        ]
        print_table(header, rows, "")
        print(finding.conclusion, end="\n\n")
    if found.findings and not findings:
        print(f"No vends are stored for the model {model}.")
    elif found.caveat:
        print(found.caveat)
