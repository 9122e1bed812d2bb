document.title = JSON.parse(document.getElementById("result").textContent).content.name;
