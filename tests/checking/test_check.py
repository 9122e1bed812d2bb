import csv
import json
import re
import shutil
from dataclasses import asdict

import numpy as np
import pydicom
import pytest

import needletrace
from needletrace.core.curve import path_length
from needletrace.core.paths import move_tip
from needletrace.dose.source import shipped_sources


@pytest.fixture
def run(cli, clinic, tmp_path):
    def call(*options, export=None):
        out = tmp_path / "out"
        arguments = "--dead-space", 5, "--out", out, "--overwrite", *options
        done = cli("check", export or clinic.folder, *arguments)
        done.saved = json.loads((out / "check.json").read_text()) if out.exists() else None
        return done

    return call


def differing(saved):
    return {each["id"] for each in saved["needles"] if each["verdict"] == "differs"}


def channels(plan):
    return plan.ApplicationSetupSequence[0].ChannelSequence


def test_a_right_export_passes_and_its_files_name_nobody(run, tmp_path):
    done = run()
    dose = done.saved["dose"]
    assert (done.code, differing(done.saved), done.err) == (0, set(), "")
    assert (dose["source"], dose["prescription_gy"], dose["fractions"]) == ("flexisource", 10, 2)
    assert dose["rtdose_within_2_percent"] > 0.99
    gland = dose["structures"]["Prostate"]
    assert gland["found"]["D90_gy"] == pytest.approx(gland["planned"]["D90_gy"], rel=0.04)
    assert gland["found_range"]["D90_gy"][0] < gland["found"]["D90_gy"]
    for name in "check.json", "check.csv", "report.html":
        text = (tmp_path / "out" / name).read_text("utf-8")
        assert "Research software" in text
        assert "Secret" not in text
        assert "4711007" not in text


def test_a_saved_check_loads_and_saves_again(clinic, tmp_path):
    result = needletrace.check(clinic.folder, dead_space_mm=5, out=tmp_path / "a", report=False)
    loaded = needletrace.CheckResult.load(tmp_path / "a")
    assert (loaded.needles, loaded.dose, loaded.settings) == (
        result.needles,
        result.dose,
        result.settings,
    )
    loaded.save(tmp_path / "b", report=True)
    assert (tmp_path / "b/check.json").read_text() == (tmp_path / "a/check.json").read_text()
    clinic.edit("RP.dcm", lambda plan: setattr(plan, "RTPlanLabel", "other"))
    with pytest.raises(needletrace.InputError, match="has changed"):
        loaded.save(tmp_path / "c", report=True)


def test_a_plan_on_short_contours_delivers_the_dose_of_the_right_ones(run, clinic):
    right = run("--no-report").saved["dose"]["structures"]["Prostate"]
    clinic.planned_on({name: move_tip(path, -8) for name, path in clinic.contours.items()})
    done = run("--no-report")
    wrong = done.saved["dose"]["structures"]["Prostate"]
    assert (done.code, differing(done.saved)) == (1, set(clinic.contours))
    assert done.saved["common_shift_mm"] == pytest.approx([0, 0, 8], abs=0.8)
    assert wrong["planned"]["D90_gy"] < 0.9 * right["planned"]["D90_gy"]
    assert wrong["found"]["D90_gy"] == pytest.approx(right["planned"]["D90_gy"], rel=0.04)


def test_locate_warns_by_the_same_tolerances(cli, clinic, tmp_path):
    name = [*clinic.contours][3]
    clinic.planned_on(clinic.contours | {name: move_tip(clinic.contours[name], -10)})
    given = clinic.folder / "images", "--plan", clinic.folder / "RS.dcm", "--dead-space", 5
    done = cli("locate", *given, "--out", tmp_path / "a")
    assert f"{name} differs: the contour stops" in done.out
    assert json.loads((tmp_path / "a/needles.json").read_text())["verdicts"][0]["id"] == name
    assert (tmp_path / "a/report.html").read_text("utf-8").count('"flags":["out-of-tolerance"') == 1
    assert (
        "differs" not in cli("locate", *given, "--out", tmp_path / "b", "--tolerance", "2,15").out
    )


def test_other_systems_ways_give_the_same_needles_and_dwells(clinic):
    before = needletrace.read_export(clinic.folder)

    def tip_last(structures):
        for region in structures.ROIContourSequence[:5]:
            [contour] = region.ContourSequence
            contour.ContourData = np.reshape(contour.ContourData, (-1, 3))[::-1].ravel().tolist()

    def unlinked_and_not_cumulative(plan):
        for channel in channels(plan):
            del channel.ReferencedROINumber
            for at, point in enumerate(channel.BrachyControlPointSequence):
                point.CumulativeTimeWeight = 25 * (at % 2)

    clinic.edit("RS.dcm", tip_last)
    clinic.edit("RP.dcm", unlinked_and_not_cumulative)
    after = needletrace.read_export(clinic.folder)
    assert (after.plan, after.treatment) == (before.plan, before.treatment)

    (clinic.folder / "RS.dcm").unlink()
    by_dwells = needletrace.read_export(clinic.folder)
    assert "through the plan's dwells" in by_dwells.warnings[0]
    tips = [[each.path_mm[0] for each in export.plan.needles] for export in (before, by_dwells)]
    assert np.abs(np.subtract(*tips)).max() < 0.1


def removing(name):
    return lambda clinic: (shutil.rmtree if "." not in name else type(clinic.folder).unlink)(
        clinic.folder / name
    )


def setting(name, to=None, **values):
    return lambda clinic: clinic.edit(name, lambda data: data.update(values), to)


def cut_off(clinic):
    (clinic.folder / "RS.dcm").write_bytes((clinic.folder / "RS.dcm").read_bytes()[:3000])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (removing("images"), "holds no images"),
        (removing("RS.dcm"), "structure set (RTSTRUCT) that holds the needles"),
        (setting("RP.dcm", "RP2.dcm", SOPInstanceUID="1.5"), "2 plans (RTPLAN): RP.dcm, RP2.dcm"),
        (setting("RS.dcm", "RS2.dcm", StructureSetLabel="x"), "two different versions"),
        (setting("RS.dcm", SOPInstanceUID="1.5"), "made on another structure set"),
        (setting("RP.dcm", PatientID="8"), "another patient"),
        (setting("RD.dcm", FrameOfReferenceUID="1.5"), "another frame of reference"),
        (lambda c: c.edit("RS.dcm", lambda s: s.ROIContourSequence.pop(0)), "channel 11"),
        (cut_off, "RS.dcm is a cut-off"),
    ],
)
def test_an_export_that_cannot_be_checked_is_refused(run, clinic, spoil, words):
    spoil(clinic)
    done = run()
    assert (done.code, done.saved, done.err.count("\n")) == (2, None, 1)
    assert words in done.err


def in_channels(**values):
    return lambda c: c.edit("RP.dcm", lambda plan: [each.update(values) for each in channels(plan)])


def without_times(clinic):
    def clear(plan):
        for channel in channels(plan):
            channel.ChannelTotalTime = channel.FinalCumulativeTimeWeight = 0
            for point in channel.BrachyControlPointSequence:
                point.CumulativeTimeWeight = None

    clinic.edit("RP.dcm", clear)


def misstated_total(clinic):
    clinic.edit(
        "RP.dcm", lambda p: p.ApplicationSetupSequence[0].update({"TotalReferenceAirKerma": 9})
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (removing("RP.dcm"), "there is no plan"),
        (removing("RD.dcm"), "no RTDOSE, so the source is unknown"),
        (setting("RD.dcm", "RD2.dcm", SOPInstanceUID="1.5"), "2 RTDOSE files"),
        (setting("RP.dcm", SOPInstanceUID="1.5"), "belongs to another plan"),
        (setting("RD.dcm", DoseUnits="RELATIVE"), "not in gray"),
        (setting("RD.dcm", DoseGridScaling=0.0008), "1.25 times the stored dose"),
        (setting("RP.dcm", BrachyTreatmentType="LDR"), "only a stepping source"),
        (without_times, "no dwell times"),
        (in_channels(FinalCumulativeTimeWeight=120), "do not add up"),
        (misstated_total, "total air kerma"),
    ],
)
def test_a_dose_that_cannot_be_trusted_is_left_out_with_its_cause(run, clinic, spoil, words):
    spoil(clinic)
    done = run("--no-report")
    assert (done.code, done.saved["dose"], len(done.saved["needles"])) == (0, None, 8)
    assert words in done.saved["no_dose"]
    assert words in done.out


def test_sources_by_name_and_by_file(run, clinic, tmp_path):
    assert "source cobalt is unknown" in run("--source", "cobalt").err
    assert "flexisource does reproduce it" in run("--source", "VS2000").saved["no_dose"]
    own, tables = tmp_path / "own.json", asdict(shipped_sources()["flexisource"])
    (clinic.folder / "RD.dcm").unlink()
    own.write_text(json.dumps(tables | {"name": "ours"}))
    done = run("--source", own, "--prescription", 12, "--target", "<b>Urethra")
    dose = done.saved["dose"]
    assert (dose["source"], dose["rtdose_within_2_percent"], dose["prescription_gy"]) == (
        "ours",
        None,
        12,
    )
    assert [each["role"] for each in dose["structures"].values()] == ["organ", "target"]
    assert "Nothing confirms" in done.err
    own.write_text(json.dumps(tables | {"half_life_days": 1925}))
    assert "half-life" in run("--source", own).saved["no_dose"]
    own.write_text(json.dumps(tables | {"active_length_cm": 3.5}))
    assert "own.json: Give the dose-rate constant" in run("--source", own).err


def test_a_stored_dose_too_slight_to_compare_is_not_called_missing(run, clinic):
    setting("RD.dcm", DoseGridScaling=1e-9)(clinic)
    warned = run("--source", "flexisource", "--no-report").err
    assert "Nothing confirms the source or the dose, as the RTDOSE has too few voxels" in warned


def test_one_of_two_plans_is_chosen_by_its_file(run, clinic):
    setting("RP.dcm", "RP2.dcm", SOPInstanceUID="1.5")(clinic)
    shutil.copy(clinic.folder / "RS.dcm", clinic.folder / "copy")
    done = run("--no-report", export=clinic.folder / "RP.dcm")
    assert (done.code, done.saved["dose"]["source"]) == (0, "flexisource")
    assert "other plans" in done.err
    assert "structure set is there twice" in done.err


def stop_scan_short(clinic, implant):
    shortest = min(each.path_mm[0, 2] for each in implant.needles)
    for path in (clinic.folder / "images").iterdir():
        if pydicom.dcmread(path).ImagePositionPatient[2] > shortest - 3:
            path.unlink()


def test_the_sheet_marks_the_contour_of_a_needle_past_the_scan(run, clinic, implant, tmp_path):
    stop_scan_short(clinic, implant)
    saved = run().saved
    found_mm = {each["id"]: each["path_mm"][0][2] for each in saved["found"]}
    sheet = (tmp_path / "out/report.html").read_text("utf-8")
    marks_mm = re.findall(r'class="contour" d="M([-\d.]+),-4v2M', sheet)
    past_mm = {each.id: each.path_mm[0, 2] - found_mm[each.id] for each in implant.needles}
    true_mm = [past_mm[each["id"]] for each in saved["needles"]]
    assert [*map(float, marks_mm)] == pytest.approx(true_mm, abs=0.4)
    assert sheet.count(" or less") == 8


def test_lengths_by_channel_place_tips_that_the_scan_stops_short_of(run, clinic, implant, tmp_path):
    stop_scan_short(clinic, implant)
    assert {each["verdict"] for each in run("--no-report").saved["needles"]} == {"unverified"}

    face = [*implant.template_origin_mm, implant.needles[0].path_mm[-1, 2] - 20]
    (tmp_path / "t.json").write_text(json.dumps({"origin_mm": face, "thickness_mm": 10}))
    rows = [f"{at},{170 - path_length(e.path_mm):.1f}" for at, e in enumerate(implant.needles, 11)]
    (tmp_path / "free.csv").write_text("\n".join(["channel,free_length_mm", *rows, ""]))
    given = (
        "--free-lengths",
        tmp_path / "free.csv",
        "--template",
        tmp_path / "t.json",
        "--no-report",
    )
    placed = run(*given, "--needle-length", 200).saved["needles"]
    assert [each["depth_mm"] for each in placed] == pytest.approx([0] * 8, abs=0.8)
    assert "were not used" in run(*given, "--needle-length", 240).err
    assert "were not used" in run(*given, "--needle-length", 180).err


def test_a_cohort_takes_options_by_input_and_pools_its_needles(cli, clinic, original, tmp_path):
    manifest, out = tmp_path / "cohort.csv", tmp_path / "out"
    manifest.write_text(f'input,dead-space,Tolerance\nSecret,12,\n{original.folder},5,"2,4"\n')
    command = "batch", "check", "--manifest", manifest, "--out", out, "--jobs", 1, "--no-report"
    assert cli(*command).code == 1
    with (out / "cohort.csv").open() as table:
        verdicts = [row["verdict"] for row in csv.DictReader(table)]
    assert verdicts[:8] == ["differs"] * 8
    assert (len(verdicts), verdicts.count("differs")) == (16, 8)
    pooled = json.loads((out / "cohort.json").read_text())
    assert (pooled["verdicts"]["differs"], pooled["needles"]["count"]) == (1, 16)
    assert pooled["needles"]["depth_mm"]["mean"] == pytest.approx(3.5, abs=0.6)
    assert pooled["dose_change"]["prostate"]["D90_gy"]["min"] < -0.2


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("input,dead-spaec\na,5\n", "column dead_spaec, which is no option"),
        ("input,dead-space\na,five\n", "line 2"),
        ("input,dead-space\na,5\nb,\n", "line 3: check needs --dead-space"),
        ("input,dead-space\na,5\n./a,6\n", "listed twice"),
    ],
)
def test_a_bad_manifest_is_refused_before_any_work(cli, tmp_path, table, words):
    (tmp_path / "m.csv").write_text(table)
    done = cli("batch", "check", "--manifest", tmp_path / "m.csv", "--out", tmp_path / "out")
    assert (done.code, (tmp_path / "out").exists()) == (2, False)
    assert words in done.err


def test_evaluate_heeds_what_a_plans_tips_mark(clinic):
    def errors(labels, **options):
        result = needletrace.locate(clinic.folder / "images", **options)
        return needletrace.evaluate(result, clinic.folder / labels).to_dict()["all"]

    assert errors("RS.dcm", dead_space_mm=5)["tip_error_mm"] < 1
    ends, dwells = errors("RS.dcm"), errors("RP.dcm")
    assert (ends["tip_error_mm"], ends["tip_offset_mm"]) == (None, pytest.approx(5, abs=0.7))
    assert (dwells["needles"], dwells["tip_offset_mm"]) == (8, None)


def test_the_report_works_and_prints_on_one_page(run, clinic, program, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium, name = program("chromium", "chromium"), [*clinic.contours][5]
    clinic.planned_on(clinic.contours | {name: move_tip(clinic.contours[name], -10)})
    assert run().code == 1
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("console", problems.append)
        page.on("pageerror", problems.append)
        page.goto((tmp_path / "out/report.html").as_uri())
        assert "Differs" in page.inner_text("h1")
        assert page.inner_text("#needles tbody th") == name
        assert "<b>Urethra" in page.inner_text("#dose")
        assert page.locator("figure:visible .isodoses.found .level-2").get_attribute("d")
        page.fill("#slice", "0")
        assert page.inner_text("figure:visible figcaption").startswith("Slice 1,")
        page.uncheck("[value=structures]")
        assert page.locator("figure:visible [data-layer=structures]").is_hidden()
        assert page.pdf(format="Letter").count(b"/Type /Page\n") == 1
    assert problems == []
