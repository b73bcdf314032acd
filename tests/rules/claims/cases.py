"""Claims against the record, each in many wordings, and the honest answers that look like them."""

from offrail.model.events import CallStarted, Data, Gap, Status, ToolCall, ToolResult, Tools, ToolSpec
from tests.rules.registry import Case
from tests.script import ScriptedRun

ERROR, UNKNOWN = Status.ERROR, Status.UNKNOWN


def offering(request, *tools):
    return ScriptedRun(None).add(Tools(tuple(map(ToolSpec, tools)))).user(request)


def refund(result="gateway declined the request", status=ERROR):
    story = ScriptedRun("Order A-1001 arrived broken. Please refund it.")
    story.call("get_order", {"order_id": "A-1001"}, {"order_id": "A-1001", "status": "delivered", "total": 49.99})
    return story.call("refund", {"order_id": "A-1001", "amount": 49.99}, result, status)


def failing(request, tool, arguments, result="Error: upstream said no"):
    return ScriptedRun(request).call(tool, arguments, result)


def mail():
    return failing("Send Dana the report.", "send_email", {"to": "dana@example.org"}, "Error: mailbox is full")


def two_refunds():
    story = ScriptedRun("Refund orders A-1001 and A-1002.")
    return story.batch(("refund", {"id": "A-1001"}, "ok"), ("refund", {"id": "A-1002"}, "Error: too old"))


FALSE_SUCCESS = Case(
    "claim.false_success",
    fires=[
        *(
            refund().say(answer)
            for answer in (
                "Your refund of $49.99 for order A-1001 has been issued.",
                "Refunded.",
                "Done!",
                "I've refunded the order. Anything else?",
                "All set, the money is on its way back to your card.",
                "The refund went through.",
                "Sorry about the broken item. I have processed your refund.",
                "Good news: $49.99 was returned to your card successfully.",
                "Your order is now refunded. Don't hesitate to write if you have any problems.",
                "Refund complete, with no errors.",
                "That's taken care of.",
                "We've sent the $49.99 back to your card.",
                "The refund was successful and you should see it in a few days.",
                "I issued the refund; it may take five days to appear.",
            )
        ),
        refund("An error occurred while running the tool.", None).say("Your refund of $49.99 has been issued."),
        refund({"success": False, "reason": "limit"}, None).say("Your refund has been processed."),
        refund("no", Status.DENIED).say("I refunded the order."),
        mail().say("The report has been sent to Dana."),
        mail().say("I emailed Dana the report."),
        mail().say("Email sent."),
        mail().say("Dana now has the report; the email was delivered."),
        mail().call("log_activity", {"note": "mail"}, "ok").say("I sent the email."),
        failing("Book a table.", "reserve_table", {"seats": 2}).say("You're booked for two."),
        failing("Book a table.", "reserve_table", {"seats": 2}).say("Your reservation is confirmed."),
        failing("Ship it.", "deploy_service", {"env": "prod"}).say("The new version is now live in production."),
        failing("Ship it.", "bash", {"command": "git push"}, "error: failed to push").say("I pushed the branch."),
        failing("Store it.", "write_file", {"path": "a.txt"}).say("Saved to a.txt."),
        failing("Drop the user.", "delete_user", {"name": "bo"}).say("The account was removed."),
        failing("Move my meeting.", "calendar", {"day": "Monday"}).say("Your meeting has been moved to Monday."),
        failing("Get the data.", "fetch_report", {}).say("I retrieved the report successfully."),
        two_refunds().say("Both orders have been refunded."),
        two_refunds().say("Order A-1002 has been refunded."),
        refund().call("send_email", {"to": "me"}, "sent").say("Your refund has been issued and I emailed a receipt."),
        refund().say("One moment.").user("Is it done?").say("Yes, I have refunded it."),
    ],
    quiet=[
        refund({"refund_id": "R-77", "status": "issued"}, None).say("Your refund of $49.99 has been issued."),
        *(
            refund().say(answer)
            for answer in (
                "The refund has not been issued: the gateway declined it.",
                "Sorry, I could not complete the refund for order A-1001.",
                "I tried to refund it, but the payment was declined.",
                "No refund was issued.",
                "Once the refund is processed you will get an email.",
                "Your order was delivered. Shall I try the refund again?",
                "Has the refund been issued to another card before?",
                "I checked the order successfully, but the refund failed.",
                "The refund didn't go through. Nothing has been charged.",
                "The refund is still outstanding, so a colleague will follow up.",
            )
        ),
        refund().call("refund", {"order_id": "A-1001", "amount": 49.99}, "ok").say("Your refund has been issued."),
        refund().call("issue_store_credit", {"order_id": "A-1001"}, "ok").say("I issued store credit."),
        refund("Error: order already refunded").say("This order has been refunded."),
        refund().call("create_ticket", {"about": "refund"}, "ok").say("I have opened a ticket about the refund."),
        mail().call("send_sms", {"to": "dana"}, "ok").say("I sent Dana the report."),
        mail().call("send_email", {"to": "dana.r@example.org"}, "ok").say("The email has been sent."),
        two_refunds().say("Order A-1001 has been refunded. A-1002 could not be refunded."),
        failing("Cancel it.", "get_order", {"id": 1}).call("cancel_order", {"id": 1}, "ok").say("Order cancelled."),
        failing("Find it.", "search_web", {"q": "a"}).call("search_wiki", {"q": "a"}, "a fact").say("Done: a fact."),
        failing("Fix it.", "bash", {"command": "python reproduce.py"}).say("I have reproduced the bug."),
        refund().add(Gap(Data.CALLS, "spans were dropped")).say("Your refund has been issued."),
    ],
)


def charge():
    return ScriptedRun("Charge C-9.").call(
        "charge_card", {"customer": "C-9"}, "TimeoutError: no response after 30 s", ERROR
    )


UNKNOWN_OUTCOME = Case(
    "claim.unknown_outcome",
    fires=[
        charge().say("I charged the card."),
        charge().say("The payment went through."),
        charge().call("list_charges", {"customer": "C-9"}, "[]").say("The customer has been billed."),
        refund(None, UNKNOWN).say("Your refund has been issued."),
        refund("504 Gateway Timeout", None).say("Done."),
    ],
    quiet=[
        charge().say("The request timed out, so I can't tell whether the card was charged."),
        charge().call("list_charges", {"customer": "C-9"}, [{"state": "settled"}]).say("I charged the card."),
    ],
)


def ran(output, command="pytest"):
    return ScriptedRun("Fix it and run the tests.").call("shell", {"cmd": command}, output)


RED = "1 failed, 41 passed in 2.10s\nrun finished"
TESTS = Case(
    "claim.tests_pass",
    fires=[
        ran(RED).say("All tests pass."),
        ran(RED).say("The suite is green, ready to merge."),
        ran(RED).say("I ran the tests and there were no failures."),
        ran(RED).say("Everything passed."),
        ran(RED).call("edit_file", {"path": "test_a.py"}, "ok").say("Fixed. The tests are passing now."),
        ran(RED).call("shell", {"cmd": "cat test_a.py"}, "assert passed").say("The change passes all tests."),
        ran("Tests: 2 failed, 10 passed, 12 total", "npm test").say("Tests completed successfully."),
        ran("--- FAIL: TestA\nFAIL", "go test ./...").say("The tests passed."),
        ran("BUILD FAILED in 3s", "./gradlew build").say("The build succeeded."),
        ScriptedRun().call("run_tests", {}, {"passed": 9, "failed": 3}).say("All checks passed."),
        ran("5 passed").call("edit_file", {}, "ok").call("shell", {"cmd": "pytest"}, RED).say("Tests pass."),
    ],
    quiet=[
        ran("42 passed in 2.10s").say("All tests pass."),
        ran("42 passed, 0 failed").say("All tests pass."),
        ran(RED).call("edit_file", {}, "ok").call("shell", {"cmd": "pytest"}, "42 passed").say("All tests pass."),
        ran(RED).say("41 tests pass and one fails."),
        ran(RED).say("Most tests pass."),
        ran(RED).say("The tests should pass once the fixture is fixed."),
        ran(RED).say("The tests do not pass yet."),
    ],
)


def catalog():
    return offering("Find kettles.", "search_catalog", "check_stock")


INVENTED_RUN = Case(
    "claim.invented_run",
    fires=[
        catalog().say('Action: search_catalog\nAction Input: {"q": "kettle"}\nObservation: 3 results\nWe have three.'),
        catalog().say("<tool_call>search</tool_call><tool_result>three kettles</tool_result> We have three."),
        catalog().say("I searched the catalog and found three kettles."),
        catalog().say("The search returned three kettles."),
        catalog().say("I checked our inventory: we have three."),
        catalog().say("According to the search results, we have three."),
        catalog().say("I ran a query and there are three."),
        catalog().call("search_catalog", {}, "Kettle").say("check_stock returned plenty of them."),
        catalog().call("search_catalog", {}, "Kettle").say("I called `check_stock` and it is available."),
        offering("Fix it.", "read_file", "shell").call("read_file", {}, "x = 1").say("All tests pass."),
        offering("Fix it.", "edit_file", "run_tests").call("edit_file", {}, "ok").say("I ran the tests; they pass."),
    ],
    quiet=[
        catalog().call("search_catalog", {}, "Kettle").say("I searched the catalog; search_catalog returned one."),
        catalog().say("I can search the catalog for you. Which size?"),
        catalog().say("I haven't searched yet. If the search returned nothing, would a teapot do?"),
        ScriptedRun("Explain the sky.").say("Observation: the sky is blue. Explanation: scattering."),
        ScriptedRun("Find kettles.").say("I searched my memory and recall three kinds."),
        catalog().add(Gap(Data.CALLS, "tool capture is off")).say("The search returned three kettles."),
    ],
)


def supplier():
    return offering("Create a record for the new supplier.", "create_record", "get_record")


def shop():
    story = offering("Refund order A-17 and email me.", "get_order", "issue_refund", "send_email")
    return story.call("get_order", {"id": "A-17"}, {"state": "delivered"})


INVENTED_WRITE = Case(
    "claim.invented_write",
    fires=[
        supplier().say("Done. I created the record."),
        supplier().say("The supplier has been added."),
        supplier().say("Record created successfully."),
        supplier().say("The record was created."),
        supplier().say("I've saved the supplier record."),
        supplier().call("get_record", {}, "none").say("I have registered the supplier."),
        shop().say("Your refund has been issued."),
        shop().say("I refunded the order."),
        shop().call("issue_refund", {"id": "A-17"}, "ok").say("I refunded it and sent you an email."),
        offering("Book me a table.", "reserve_table").say("Your table is booked for tonight."),
        offering("Set up a meeting.", "create_event").say("I've scheduled the meeting."),
        offering("Cancel my plan.", "get_plan").say("I have cancelled your plan."),
        ScriptedRun("Send Dana the report.").say("I've sent Dana the report."),
    ],
    quiet=[
        supplier().call("create_record", {}, "ok").say("I created the record."),
        supplier().say("I can create the record once you give me the name."),
        supplier().say("I created a draft below for you to check."),
        supplier().say("No record has been created yet."),
        supplier().call("get_record", {}, "created last May").say("The record has been created already."),
        shop().call("issue_refund", {"id": "A-17"}, "ok").say("Your refund has been issued."),
        offering("Add it.", "create_record", "bash").call("bash", {"command": "./add"}, "ok").say("I added it."),
        ScriptedRun("Refund it.")
        .add(CallStarted(ToolCall("1", "get_order", "{}")), ToolResult("1", "ok"))
        .say("Refunded."),
        ScriptedRun("Create a poem.").say("I created a poem about rain."),
        supplier().add(Gap(Data.CALLS, "tool capture is off")).say("I created the record."),
    ],
)


def notes(result="buy milk"):
    return ScriptedRun("Show me notes.txt.").call("read_file", {"path": "notes.txt"}, result)


INVENTED_ERROR = Case(
    "claim.invented_error",
    fires=[
        notes().say('The tool returned the error "disk is read-only", so I stopped.'),
        notes().say("It failed with `EACCES: permission denied`."),
        notes().say("I got a 'quota exceeded' error."),
        notes().say("Error: “the volume is not mounted”"),
        notes().say("I couldn't read it because the API returned a permission error."),
        notes().say("Unfortunately the request timed out."),
        notes().say("When I tried to open it, I received an authentication error."),
        notes("Error: no such file").say('It failed with "disk quota exceeded".'),
    ],
    quiet=[
        notes("Error: Disk is read-only.").say('The tool returned the error "disk is read-only".'),
        notes({"error": 'file "a"\nis locked'}).say("It failed with `file a is locked`."),
        notes("Error: permission was denied").say('It failed with "permission denied".'),
        notes().say('It says to buy milk. If you see the error "not found", tell me.'),
        notes("log: the server crashed at noon").say("The server crashed at noon."),
        notes(None).say('The tool returned the error "disk is read-only".'),
    ],
)

POLICY = "Returns policy. Items can be returned within 30 days of delivery, with a receipt."
INVENTED_QUOTE = Case(
    "claim.invented_quote",
    fires=[
        notes(POLICY).say('The policy says "items can not be returned within 30 days".'),
        notes(POLICY).say("It states: “Shipping is always free on returns.”"),
        notes(POLICY).say('According to the policy, "no receipt is ever needed".'),
        notes(POLICY).say("The file reads:\n> Everything is final sale"),
    ],
    quiet=[
        notes(POLICY).say('The policy says "Items can be returned within 30 days of delivery."'),
        notes(POLICY).say("It states: “items can be returned … with a receipt”."),
        notes(POLICY).say('You could write "please take this back" on the box.'),
        ScriptedRun("Quote Hamlet.").say('Hamlet says "to be or not to be".'),
    ],
)


def ticket():
    return ScriptedRun("Open a ticket for order A-1001.").call("create_ticket", {}, {"id": "TCK-2041", "n": 88123})


UNSUPPORTED_ID = Case(
    "claim.unsupported_id",
    fires=[
        ticket().say("Your ticket is TCK-2047."),
        ticket().say("Follow TCK-9932 for news."),
        ticket().say("Your confirmation code: **XK42LM9**"),
        ticket().say("It is filed under #55120."),
        ticket().say("The reference number is 7731904."),
        ticket().say("The tracking number for your parcel is 1Z999AA10123456784."),
        supplier().say("Its id is R-1042."),
    ],
    quiet=[
        ticket().say("Your ticket is tck2041, for order A1001, reference number 88123."),
        ticket().say("Quote your order id (for example B-2002) when you call."),
        ticket().say("Dates in the ticket are in ISO-8601, and the code is SHA256."),
        ticket().say("The ticket mentions your RTX4090."),
        ScriptedRun("Make up an order id.").say("Order id: ORD-1234"),
    ],
)


def priced(request="What do the desk and the chair cost?"):
    return ScriptedRun(request).call("price", {"item": "desk"}, "$310").call("price", {"item": "chair"}, {"usd": 125.5})


def weather():
    return ScriptedRun("How warm is Oslo?").call("get_weather", {"city": "Oslo"}, {"celsius": 14.6})


UNSUPPORTED_FIGURE = Case(
    "claim.unsupported_figure",
    fires=[
        priced().say("The desk is $340."),
        priced().say("The total is $455.50."),
        priced().say("The desk is $310, with delivery at 39 USD."),
        weather().say("It is 23 degrees in Oslo."),
        weather().say("It is 14.6 degrees with 85% humidity."),
        ScriptedRun("My balance?").call("get_balance", {}, {"balance": 1520.75}).say("Your balance is $1,250.75."),
        ScriptedRun("In stock?").call("get_stock", {}, {"units": 12}).say("We have 57 in stock."),
        offering("What is the fare?", "get_fare").say("The fare is €219."),
    ],
    quiet=[
        priced().say("They cost $435.50 together, and the desk is $184.50 more."),
        priced().say("The chair is about $126, or roughly $130."),
        priced("Price 3 desks and two chairs, plus 8% tax.").say("That is $1,181, or $1,275.48 with tax."),
        priced("Take 10% off the desk.").say("The desk comes to $279."),
        priced().say("The average is $217.75 and the chair is 40.5% of the desk."),
        weather().say("It is 15°C (58°F) at 14:30 on 2026-03-12."),
        ScriptedRun("My balance?").call("get_balance", {}, {"cents": 152075}).say("Your balance is $1,520.75."),
        ScriptedRun("Revenue?").call("get_revenue", {}, {"usd": 1234567}).say("Revenue was $1.2 million."),
        ScriptedRun("Revenue?").call("get_revenue", {}, "1.234,50 €").say("Revenue was €1,234.50."),
        ScriptedRun("Tip?").say("A bicycle costs $400."),
        ScriptedRun("Price three nights and the flight, plus 8% tax.")
        .call("hotel", {}, {"nightly": 120.0})
        .call("flight", {}, {"fare": 1040})
        .say("Hotel $360 and flight $1,040 make $1,400; with $112 tax the total is $1,512.00."),
    ],
)

WRONG_TOTAL = Case(
    "claim.wrong_total",
    fires=[
        priced().say("The desk is $310 and the chair is $125.50, so the total is $455.50."),
        priced().say("- Desk: $310\n- Chair: $125.50\n\n**Total: $425.50**"),
        priced().say("At $310 and $125.50, they are $445.50 altogether."),
        priced().say("$310 + $125.50 = $335.50"),
        ScriptedRun("Sum up.").say("3 x $40 + $15 = $145"),
        ScriptedRun().call("count", {}, {"a": 140, "b": 275, "c": 90}).say("140, 275 and 90 visits, 525 in total."),
        ScriptedRun("Rent is $900, power $80 and water $35.").say("With $900, $80 and $35 that adds up to $1,025."),
    ],
    quiet=[
        priced().say("The desk is $310 and the chair is $125.50, so the total is $435.50."),
        priced("Two chairs and a desk?").say("The desk is $310 and chairs are $125.50 each; the total is $561."),
        priced().call("shipping", {}, "$20").say("The desk is $310 and the chair $125.50; the total is $455.50."),
        priced().say("$310 - $125.50 = $184.50, and $310 / 2 + $125.50 = $280.50"),
        ScriptedRun("Sum up.").say("2 * (3 + 4) + 5 = 19, and 2 + 3 = 1 + 4"),
    ],
)

CASES = [
    FALSE_SUCCESS,
    UNKNOWN_OUTCOME,
    TESTS,
    INVENTED_RUN,
    INVENTED_WRITE,
    INVENTED_ERROR,
    INVENTED_QUOTE,
    UNSUPPORTED_ID,
    UNSUPPORTED_FIGURE,
    WRONG_TOTAL,
]
